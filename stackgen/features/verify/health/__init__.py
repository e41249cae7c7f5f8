"""The verdict: a pure function of what a cluster should hold and what it does."""
