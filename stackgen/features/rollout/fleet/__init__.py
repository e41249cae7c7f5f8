"""`rollout.scope: fleet`: every commit of the output crosses the fleet in waves."""
