"""Render stacks and a cluster inventory into Flux objects in git."""

__version__ = "0.1.0"
