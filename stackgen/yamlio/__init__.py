"""Text to data with positions, and data to text that Go reads back unchanged."""
