"""The stacks that come with stackgen: finding one, copying it into a fleet, and updating the copy."""
