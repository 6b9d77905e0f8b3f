class TlsgateError(Exception):
    """A failure that the user can mend. The command prints its one line and exits with 2."""
