"""Other projects' interfaces. Each module needs the extra of its name."""
