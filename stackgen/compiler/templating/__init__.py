"""Expressions and templates, in a sandbox."""
