"""The verdict in a loop, with HTTP, metrics and reports pushed to git."""
