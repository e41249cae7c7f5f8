"""A new fleet's files, its pipelines, and the comment on a pull request."""
