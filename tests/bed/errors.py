"""What the bed raises."""


class Unavailable(Exception):
    """A real part can't be had on this machine. The message says which, and why."""


class BedError(Exception):
    """A part is there, but did not do what it was asked."""
