"""`symlab inspect`."""

from typing import TYPE_CHECKING

from symlab.cli.data import open_dataset, takes_data
from symlab.cli.options import AsJson
from symlab.cli.output import console, print_json
from symlab.tables.request import DataRequest

if TYPE_CHECKING:
    from symlab.tables.dataset import Dataset


@takes_data
def inspect(data: DataRequest, as_json: AsJson = False) -> None:
    """Show how a table is read, and the statistics of its features and target."""
    from symlab.tables.summary import inspection

    dataset = open_dataset(data)
    if as_json:
        print_json(inspection(dataset))
    else:
        _show(dataset)


def _show(dataset: "Dataset") -> None:
    from rich.table import Column, Table

    from symlab.tables.summary import how_read, statistics

    if dataset.table is not None and (reading := how_read(dataset.table.detected)):
        console.print(f"Read with {reading}.", soft_wrap=True)
    stats = statistics(dataset)
    numbers = [Column(name, justify="right", no_wrap=True) for name in stats.columns]
    table = Table("", Column("column", overflow="fold"), *numbers, box=None)
    for index, (name, row) in enumerate(stats.iterrows()):
        symbol = "target" if name == dataset.target else f"X{index}"
        table.add_row(symbol, dataset.label(str(name)), *(f"{value:.5g}" for value in row))
    console.print(table)
