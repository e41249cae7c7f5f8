"""Two trees of output to the changes between them, grouped across clusters."""
