"""Makes tasks: the evolution loop, its gates, and the evolvers that propose children."""
