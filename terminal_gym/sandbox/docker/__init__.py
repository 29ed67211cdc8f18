"""The `docker` backend, over the Docker SDK."""
