"""Opening model files."""

import os
from pathlib import Path

from symlab.errors import InputError
from symlab.model.format import (
    MAX_BYTES,
    contents_from_text,
    equation_from_json,
    equation_to_json,
    model_to_text,
)
from symlab.model.model import Model

__all__ = ["equation_from_json", "equation_to_json", "load_model", "model_from_text", "model_to_text"]


def model_from_text(text: str | bytes, name: str = "The file") -> Model:
    """Return the model in a file's text or bytes; `name` stands for the file in messages."""
    return Model(**vars(contents_from_text(text, name)))


def load_model(path: str | os.PathLike[str]) -> Model:
    """Return the model in a file."""
    try:
        with Path(path).expanduser().open("rb") as file:
            return model_from_text(file.read(MAX_BYTES + 1), f'"{path}"')
    except OSError as error:
        raise InputError(f'Cannot read the model file "{path}": {error.strerror}.') from None
