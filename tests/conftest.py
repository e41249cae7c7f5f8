pytest_plugins = ["tests.bed.fixtures"]
