"""Judge what charts and sources hold, once Helm and kustomize have built them."""
