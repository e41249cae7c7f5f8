"""What goes into the build of an addon and what comes out, as data."""
