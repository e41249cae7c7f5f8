"""What a cluster's output held before, as `.stackgen.json` records it."""
