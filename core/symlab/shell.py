"""A command as text that the user's own shell takes."""

import os
import re
import shlex
from collections.abc import Iterable


def command_line(words: Iterable[str], for_windows: bool = os.name == "nt") -> str:
    """Return the words joined and quoted for a POSIX shell, or on Windows for cmd.exe."""
    return " ".join(map(_for_cmd, words)) if for_windows else shlex.join(words)


def _for_cmd(word: str) -> str:
    """cmd.exe knows only double quotes, and expands %NAME% even within them, so a % stands outside, behind a caret."""
    if re.fullmatch(r"[\w@+=:,./\\-]+", word):
        return word
    # A backslash before a quote would take the quote's meaning, unless it is doubled.
    parts = (re.sub(r'(\\*)("|$)', r"\1\1\2\2", part) for part in word.split("%"))
    return "^%".join(f'"{part}"' for part in parts)
