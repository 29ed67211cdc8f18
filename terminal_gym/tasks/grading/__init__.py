"""Running a task folder's own verifier, and deciding whether to believe it."""
