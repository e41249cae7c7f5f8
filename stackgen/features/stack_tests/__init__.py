"""`stackgen test`: give a stack to its own example clusters, and check the result."""
