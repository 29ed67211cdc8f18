"""Writing any task as a self-contained Harbor task."""
