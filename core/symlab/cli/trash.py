"""The commands for what was deleted: `trash` and `restore`."""

from dataclasses import asdict
from datetime import datetime
from typing import Annotated

import typer

from symlab.cli.options import AsJson
from symlab.cli.output import console, print_json
from symlab.errors import InputError


def trash(
    empty: Annotated[bool, typer.Option("--empty", help="Remove it all for good.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the deleted runs, models and datasets, the latest first."""
    from rich.table import Column, Table

    from symlab.study.storage import trash as deleted
    from symlab.study.storage.store import Store

    store = Store()
    if empty:
        deleted.empty(store, deleted.contents(store))
    items = deleted.contents(store)
    if as_json:
        return print_json([asdict(item) for item in items])
    table = Table(Column("id", no_wrap=True), "kind", "name", "deleted", "", box=None)
    for item in items:
        when = datetime.fromtimestamp(item.deleted_at).strftime("%Y-%m-%d %H:%M")
        table.add_row(item.id, item.kind, item.name, when, item.remark)
    console.print(table if items else "The trash is empty.")


def restore(id: Annotated[str, typer.Argument(metavar="ID", help="As `symlab trash` lists it.")]) -> None:
    """Bring back a deleted run, model or dataset."""
    from symlab.study.storage import trash as deleted
    from symlab.study.storage.store import Store

    store = Store()
    item = next((item for item in deleted.contents(store) if item.id == id), None)
    if item is None:
        raise InputError(f'"{id}" is not in the trash. `symlab trash` lists what is.')
    deleted.restore(store, item.kind, item.id)
