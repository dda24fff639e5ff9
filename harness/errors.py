"""Errors that are the user's to fix."""


class BadInput(Exception):
    """Bad usage or input. The command line prints the message as one line and exits with status 2."""
