"""What an agent must do: one skill to a file."""
