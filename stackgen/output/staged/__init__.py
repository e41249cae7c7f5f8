"""Staged delivery: each cluster's branch holds what a rollout has given it, and not the newest output."""
