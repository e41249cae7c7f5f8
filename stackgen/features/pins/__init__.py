"""What is fixed in place: upstream versions in the lock, and releases of stacks."""
