"""Inputs written from what users already have."""
