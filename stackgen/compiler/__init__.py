"""Inputs to Flux objects."""
