"""Compiled clusters to files in git: compare, guard, write, publish."""
