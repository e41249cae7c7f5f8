"""Hand what a Flux repository applies over to the fleet that was imported from it."""
