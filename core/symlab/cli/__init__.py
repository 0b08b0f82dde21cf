"""The `symlab` command. Commands import the library when they run, so that `--help` is quick."""

import atexit
import errno
import gc
import io
import os
import re
import sys
from contextlib import suppress
from difflib import get_close_matches
from itertools import takewhile
from typing import Any, NoReturn

import typer
import typer.core

from symlab.cli import fit, inspect, models, runs, search, serve, skeletons, trash
from symlab.errors import InputError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_WITH_FORMULA = {"ignore_unknown_options": True, "help_option_names": ["--help"]}


class _FormulaCommand(typer.core.TyperCommand):
    """A formula may begin with a minus sign, as -tanh(x) does, and none of its letters is an option.

    A word that begins with two is still taken for one, so that a mistyped option is called that.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = [name for option in self.get_params(ctx) for name in (*option.opts, *option.secondary_opts)]
        for word in takewhile("--".__ne__, args):
            if (name := word.partition("=")[0]) not in options and re.fullmatch(r"--\w[\w-]+", name):
                guesses = "".join(f" Did you mean {close}?" for close in get_close_matches(name, options, 1))
                raise InputError(f"symlab {self.name} has no option {name}.{guesses}")
        return super().parse_args(ctx, args)


app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.callback(invoke_without_command=True)(serve.serve)
for command in (
    inspect.inspect,
    search.search,
    fit.fit,
    skeletons.skeletons,
    fit.plot,
    models.predict,
    models.simulate,
    models.evaluate,
    models.export,
    runs.runs,
    runs.show,
    runs.report,
    runs.stop,
    runs.resume,
    runs.delete,
    trash.trash,
    trash.restore,
):
    if command in (fit.fit, models.evaluate):
        app.command(cls=_FormulaCommand, context_settings=_WITH_FORMULA)(command)
    else:
        app.command()(command)


def main() -> None:
    # Most of a short command is loading libraries, which makes many objects and no garbage, and unloading them.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # A pipe on Windows would otherwise use a code page that lacks names such as Δt, and change line ends.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    try:
        try:
            app(prog_name="symlab")
        finally:
            _flush_output()
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        _fail(
            f"The output could not be written whole: {error.strerror}. Free some space, or send it elsewhere."
        )


def _flush_output() -> None:
    """Write what is buffered now, since a failure while Python exits could not be explained."""
    try:
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno != errno.EPIPE:
            raise


def _fail(message: str) -> NoReturn:
    with suppress(OSError):  # Standard error may be on the same full device.
        print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)
