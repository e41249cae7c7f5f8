"""The removal guard: what a cluster has, what a change would take away, and who agreed."""
