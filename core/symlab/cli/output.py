"""Where the commands write: results to standard output, everything else to standard error."""

import json
from typing import Any

from rich.console import Console

# Markup is off because column and run names are the user's text.
console = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))
