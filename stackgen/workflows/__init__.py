"""The steps wired together, one module for each job."""
