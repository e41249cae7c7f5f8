"""The inputs and the hand-off types that the other packages exchange."""
