"""The checks and views of what is inside addons: `validate --deep`, `plan --deep`, `build` and `images`."""
