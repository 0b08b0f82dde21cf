"""Where compiled code is kept, under names that change whenever its source does."""

import hashlib
import os
import re
from functools import cache
from pathlib import Path

import platformdirs

ENGINE = Path(__file__).parent

_IMPORT = re.compile(r"^ *from symlab\.engine\.([\w.]+) import", re.MULTILINE)


@cache
def cache_folder() -> Path:
    """Return a folder beside the package, or the user's own where the installation is read-only."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen) / "symlab"
    if os.access(ENGINE, os.W_OK):
        return ENGINE / "__pycache__" / "compiled"
    return platformdirs.user_cache_path("symlab", appauthor=False)


@cache
def source_digest(file: Path) -> str:
    """Return a hash of an engine file and of every engine file that it imports, at any remove."""
    sources: dict[Path, str] = {}
    waiting = [file]
    while waiting:
        if (file := waiting.pop()) not in sources and file.exists():
            sources[file] = file.read_text(encoding="utf-8")
            waiting += [ENGINE / f"{name.replace('.', '/')}.py" for name in _IMPORT.findall(sources[file])]
    return hashlib.sha256("".join(sorted(sources.values())).encode()).hexdigest()[:16]
