"""Property tests of verifiers. `terminal_gym.fuzz` has the public names."""
