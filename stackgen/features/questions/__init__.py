"""Answers about the fleet: what runs where and since when, and what it asks of the nodes."""
