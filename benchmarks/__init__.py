"""Speed and memory goals, as ratios within one run. Run with `make bench`."""
