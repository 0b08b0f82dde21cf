"""The one error that users are meant to see."""

import errno


class InputError(ValueError):
    """Something the user gave cannot be used. The message says what was found, where, and what to do."""


class ReadOnly(InputError, PermissionError):
    """A read-only dashboard was asked for more. A library takes it as it would a read-only disk."""

    def __init__(self) -> None:
        super().__init__()
        self.errno, self.strerror = errno.EROFS, "this dashboard is read-only"

    def __str__(self) -> str:
        return "This dashboard is read-only: it cannot store, start or fetch anything."
