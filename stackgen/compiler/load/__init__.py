"""The first stage: it reads the input files into the model, and keeps their positions."""
