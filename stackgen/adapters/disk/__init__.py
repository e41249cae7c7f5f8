"""Files on disk: the repository, the cache, locks and the shipped templates."""
