"""How written output reaches the clusters."""
