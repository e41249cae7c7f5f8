"""Rollouts: pure functions of state, verdicts and time."""
