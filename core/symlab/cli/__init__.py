"""The `symlab` command. Commands import the library when they run, so that `--help` is quick."""

import io
import sys

import typer

from symlab.cli import inspect, models, runs, search, serve, skeletons
from symlab.errors import InputError

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.callback(invoke_without_command=True)(serve.serve)
for command in (
    inspect.inspect,
    search.search,
    skeletons.skeletons,
    models.predict,
    models.export,
    runs.runs,
    runs.show,
    runs.report,
    runs.stop,
    runs.resume,
    runs.delete,
):
    app.command()(command)
# A formula may begin with a minus sign, as -tanh(x) does, and none of its letters is an option.
app.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})(
    models.evaluate
)


def main() -> None:
    # A pipe on Windows would otherwise use a code page that lacks names such as Δt, and change line ends.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    try:
        app(prog_name="symlab")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
