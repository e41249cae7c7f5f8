"""The cluster lists that people already have, as Cluster documents."""
