"""What charts and sources hold, built with the real helm and kustomize."""
