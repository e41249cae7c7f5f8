"""Run helm and kustomize, once for each distinct input."""
