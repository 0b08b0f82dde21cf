"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from symlab.errors import InputError


def _check_destination(path: Path | None) -> Path | None:
    """Refuse now what would otherwise fail after the search, or destroy the user's data."""
    if path is not None and not path.parent.is_dir():
        raise InputError(f'--out names the folder "{path.parent}", which does not exist.')
    if path is not None and path.is_file() and path.stat().st_size:
        from symlab.model.file import is_model_file

        if not is_model_file(path):
            raise InputError(
                f'--out would write over "{path}", which is not a symlab model. Name another file.'
            )
    return path


NOISE_HELP = (
    "auto (found from the table), errors, scatter, constant (least squares), relative, varying, poisson, rate, "
    "binomial or robust."
)
AsJson = Annotated[
    bool, typer.Option("--json", help="Print one JSON document; progress goes to standard error.")
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="MODEL", dir_okay=False, callback=_check_destination, help="Save the model here."),
]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="An id that `symlab runs` lists.")]
Workers = Annotated[
    int | None, typer.Option(min=1, max=1024, help="Fits at a time; by default one for each core.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Send the fits to this Dask scheduler.")
]
