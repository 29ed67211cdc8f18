"""Where an agent finds its material: one scenario to a file."""
