"""Reading YAML with its positions, and writing YAML that Go reads back unchanged."""
