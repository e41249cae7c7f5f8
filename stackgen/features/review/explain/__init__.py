"""Where things came from. It reads the same layers as the merge, so rendering pays nothing for it."""
