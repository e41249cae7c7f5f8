"""An inventory from the clusters that a hub or a kubeconfig knows."""
