"""Task folders: Harbor's format and Terminal-Bench's, read into one definition and run."""
