"""The `local` backend: bubblewrap makes the namespaces, and util-linux joins them."""
