"""Cluster stacks of the Sovereign Cloud Stack project, converted to stacks."""
