"""Isolation: one protocol, with bubblewrap and Docker behind it."""
