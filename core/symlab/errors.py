"""The one error that users are meant to see."""


class InputError(ValueError):
    """Something the user gave cannot be used. The message says what was found, where, and what to do."""
