"""Questions about the inputs, and about a change to them. Nothing here writes."""
