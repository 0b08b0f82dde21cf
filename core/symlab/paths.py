"""Where symlab's own files and the user's files are."""

import os
from pathlib import Path

import platformdirs

from symlab.errors import InputError

READ_ONLY_VARIABLE = "SYMLAB_READ_ONLY"


def app_root() -> Path:
    """Return the folder that holds app.py, pages and data, in a checkout or an installed wheel."""
    package = Path(__file__).resolve().parent
    return package / "_app" if (package / "_app").is_dir() else package.parents[1]


def usual_home() -> Path:
    """Return where the user's runs and datasets are unless SYMLAB_HOME names another folder."""
    return platformdirs.user_data_path("symlab", appauthor=False)


def read_only() -> bool:
    """Return whether this process may only look at what is stored."""
    return bool(os.environ.get(READ_ONLY_VARIABLE))


def home() -> Path:
    """Return the folder for the user's runs and datasets, creating it if need be."""
    folder = Path(os.environ.get("SYMLAB_HOME") or usual_home())
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f'Cannot make the data folder "{folder}": {error.strerror}. Name another in SYMLAB_HOME.'
        ) from error
    return folder.resolve()
