"""A persistent bash on a pty: text in, what a person would see out."""
