"""Enough of kustomize to know which files a build needs and which objects it makes."""
