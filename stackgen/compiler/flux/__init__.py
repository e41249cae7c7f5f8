"""Plans to Flux objects, and those to files."""
