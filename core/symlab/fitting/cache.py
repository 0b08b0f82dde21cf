"""Where compiled code is kept, under names that change whenever its source does.

Code under other names is left alone: it takes about a megabyte, and another version may be running on it.
"""

import hashlib
import os
import re
import sys
import uuid
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).parents[1]

# Compiled code takes its functions and constants from these three packages.
_IMPORT = re.compile(r"^ *from symlab\.((?:engine|fitting|expression)\.[\w.]+) import", re.MULTILINE)
_PROCESSOR_VARIABLES = ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX")


def is_compiled() -> bool:
    """Return whether this code's machine code for this processor is on disk, without loading Numba."""
    return ready_marker().exists()


def ready_marker() -> Path:
    """Return the file that `engine.warmup` leaves when it is done."""
    tools = f"{sys.implementation.cache_tag}-numba-{version('numba')}"
    return cache_folder() / f"ready-{tools}-{source_digest(PACKAGE / 'engine' / 'warmup.py')}"


@cache
def cache_folder() -> Path:
    """Return the folder for this kind of processor. The nodes of a cluster may differ, and share an installation."""
    return _root() / _processor()


def _processor() -> str:
    """Name all that Numba's own cache key says of the processor."""
    from llvmlite import binding

    facts = [binding.get_process_triple(), *map(os.environ.get, _PROCESSOR_VARIABLES)]
    with suppress(RuntimeError):  # LLVM cannot list them on every system.
        facts.append(binding.get_host_cpu_features().flatten())
    return hashlib.sha256(repr([binding.get_host_cpu_name(), *facts]).encode()).hexdigest()[:6]


def _root() -> Path:
    """Return a folder beside the package, or the user's own where the installation is read-only.

    On Windows it is always the user's own. A path there ends at 260 characters, of which Numba's names take half.
    """
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen) / "symlab"
    if sys.platform != "win32" and _can_write(beside := PACKAGE / "__pycache__" / "compiled"):
        return beside
    return platformdirs.user_cache_path("symlab", appauthor=False)


def _can_write(folder: Path) -> bool:
    """Only trying tells, since permissions can come from access lists, quotas and the file system."""
    probe = folder / f"probe-{uuid.uuid4().hex}"
    try:
        probe.mkdir(parents=True)
        probe.rmdir()
    except OSError:
        return False
    return True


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
    return hashlib.sha256("".join(sorted(sources.values())).encode()).hexdigest()[:10]
