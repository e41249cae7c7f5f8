"""The edges: git, clusters, registries, the disk and processes."""
