"""Where compiled code is kept, under names that change whenever its source does.

Code under other names is left alone: it takes about a megabyte, and another version may be running on it.
"""

import hashlib
import os
import re
from functools import cache
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).parents[1]

# Compiled code takes its functions and constants from these three packages.
_IMPORT = re.compile(r"^ *from symlab\.((?:engine|fitting|expression)\.[\w.]+) import", re.MULTILINE)


@cache
def cache_folder() -> Path:
    """Return a folder beside the package, or the user's own where the installation is read-only."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen) / "symlab"
    if os.access(PACKAGE, os.W_OK):
        return PACKAGE / "__pycache__" / "compiled"
    return platformdirs.user_cache_path("symlab", appauthor=False)


@cache
def source_digest(file: Path) -> str:
    """Return a hash of a file and of every file of those packages that it imports, at any remove."""
    sources: dict[Path, str] = {}
    waiting = [file]
    while waiting:
        if (file := waiting.pop()) not in sources and file.exists():
            sources[file] = file.read_text(encoding="utf-8")
            names = _IMPORT.findall(sources[file])
            waiting += [PACKAGE / f"{name.replace('.', '/')}.py" for name in names]
    return hashlib.sha256("".join(sorted(sources.values())).encode()).hexdigest()[:16]
