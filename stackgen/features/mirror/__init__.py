"""Fill the mirrors with what the clusters pull from them."""
