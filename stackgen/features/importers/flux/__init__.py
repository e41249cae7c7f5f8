"""An existing Flux repository to stacks and an inventory, and the proof that both apply the same objects."""
