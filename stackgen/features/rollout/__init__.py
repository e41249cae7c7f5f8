"""Rollouts: pure decisions from state, verdicts and time, and the edits that carry them out."""
