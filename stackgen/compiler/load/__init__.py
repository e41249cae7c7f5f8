"""Files to the model, keeping positions."""
