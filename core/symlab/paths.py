"""Where symlab's own files and the user's files are."""

import os
from pathlib import Path

import platformdirs

from symlab.errors import InputError


def app_root() -> Path:
    """Return the folder that holds app.py, pages and data, in a checkout or an installed wheel."""
    package = Path(__file__).resolve().parent
    return package / "_app" if (package / "_app").is_dir() else package.parents[1]


def home() -> Path:
    """Return the folder for the user's runs and datasets, creating it if need be."""
    folder = Path(os.environ.get("SYMLAB_HOME") or platformdirs.user_data_dir("symlab", appauthor=False))
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f'Cannot make the data folder "{folder}": {error.strerror}. Name another in SYMLAB_HOME.'
        ) from error
    return folder.resolve()
