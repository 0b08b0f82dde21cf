"""What the benchmark scripts share: the machine's description, timing and reporting."""

import json
import os
import platform
import shlex
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from rich.console import Console
from rich.table import Table

T = TypeVar("T")

RESULTS = Path(__file__).parent / "results"


def hardware() -> str:
    """Return one line on the processor, the cores, the system and Python."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.processor() or platform.machine()
    return f"{processor}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"


def timed(work: Callable[[], T], clock: Callable[[], float] = time.process_time) -> tuple[T, float]:
    """Return the result of `work` and its seconds, by default those of this process on a core."""
    start = clock()
    result = work()
    return result, clock() - start


def report(name: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Print the rows as a table, and save them with the command and hardware as results/NAME.json."""
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    table = Table(*headings, title=name, caption=hardware())
    for row in rows:
        cells = (row.get(heading, "") for heading in headings)
        table.add_row(*(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells))
    Console(markup=False, width=None if sys.stdout.isatty() else 160).print(table)
    command = shlex.join(["python", f"benchmarks/{Path(sys.argv[0]).name}", *sys.argv[1:]])
    RESULTS.mkdir(exist_ok=True)
    document = {"command": command, "hardware": hardware(), "rows": list(rows)}
    (RESULTS / f"{name}.json").write_text(
        json.dumps(document, indent=1, default=float) + "\n", encoding="utf-8"
    )
