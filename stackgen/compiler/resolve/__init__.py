"""The stage that makes one plan per cluster from the model: it merges, evaluates and orders."""
