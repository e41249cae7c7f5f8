"""This package defines the keys of the input files, and checks inputs against them."""
