"""The test bed: real programs and servers, started for a test run and removed after it.

`fixtures` is the pytest plugin. Every other module is a plain helper, usable from a benchmark too.
"""
