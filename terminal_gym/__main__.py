from terminal_gym.cli import main

main()
