"""The error that a user can put right."""


class FragdecError(ValueError):
    """Bad input or a bad setting. The message is one line, and names the file and the cause."""
