"""Errors, limits and small languages that know nothing of fleets."""
