"""What a task is: folders, composed tasks, grafts, and lineages on disk."""
