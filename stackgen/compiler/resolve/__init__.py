"""The model to one plan per cluster: merge, evaluate, order."""
