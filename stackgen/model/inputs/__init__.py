"""The keys of the input files."""
