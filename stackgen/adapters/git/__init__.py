"""Git, through its own commands."""
