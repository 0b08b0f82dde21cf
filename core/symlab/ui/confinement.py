"""What holds a read-only dashboard to reading, whatever its pages try.

Python reports each file, process and connection to an audit hook before it is opened, and the hook refuses. A C
library that opens a file by its name is not seen, so our readers hand such libraries open files, and the run store
refuses for itself. This guards against an oversight in our own pages, which run no code of a visitor's. It would not
hold hostile code.
"""

import ctypes
import os
import sys
import threading
import time
import zoneinfo
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import psutil

from symlab import paths
from symlab.errors import InputError, ReadOnly
from symlab.fitting.cache import PACKAGE, cache_folder

# Of one core, without a pause. The slowest page takes a few seconds.
PUBLIC_SECONDS = 20.0

_SECONDS_BETWEEN_LOOKS = 0.5
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# Audit events, each with how many of its first arguments are paths that it changes.
_CHANGES = {
    "os.chmod": 1, "os.chown": 1, "os.link": 2, "os.mkdir": 1, "os.remove": 1, "os.rename": 2, "os.rmdir": 1,
    "os.symlink": 2, "os.truncate": 1, "os.utime": 1, "shutil.rmtree": 1,
}  # fmt: skip
_REACHING_OUT = frozenset((
    "subprocess.Popen", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.startfile", "os.system",
    "_winapi.CreateProcess", "socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto",
))  # fmt: skip
# Where libraries learn what the machine is.
_MACHINE = (
    "/sys",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/stat",
    "/proc/self/maps",
    "/proc/self/cgroup",
    os.devnull,
)


class TookTooLong(InputError):
    def __init__(self) -> None:
        super().__init__(
            "This takes longer than a public dashboard allows. Download the model, and go on at home."
        )


_trusted: set[threading.Thread] = set()


def begin_page() -> None:
    """Note that this thread draws a page. Whatever it was trusted with before, it is confined from now on."""
    _trusted.discard(threading.current_thread())


def confine(seconds: float | None = None, *others: threading.Thread) -> None:
    """Hold every thread to reading, and to `seconds` of work at a stretch. It is for good.

    Only the caller, which serves the connections, and the `others` are exempt, and only until they draw a page.
    """
    _trusted.update((threading.current_thread(), *others))
    if seconds:
        watchdog = threading.Thread(target=_ration, args=(seconds,), daemon=True)
        _trusted.add(watchdog)
        watchdog.start()
    home, compiled = paths.home(), _real(cache_folder())
    readable = [home, compiled, *map(_real, _own_files())]

    def may_write(path: Path) -> bool:
        # Only trying a run's lock tells whether its worker lives.
        return path.is_relative_to(compiled) or (path.is_relative_to(home) and path.suffix == ".lock")

    def judge(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" and event not in _CHANGES and event not in _REACHING_OUT:
            return
        if threading.current_thread() in _trusted:
            return
        named = [_real(path) for path in arguments[: _CHANGES.get(event, 1)] if _is_path(path)]
        if event == "open" and not arguments[2] & _WRITING:
            allowed = all(any(map(path.is_relative_to, readable)) or not path.exists() for path in named)
        else:
            allowed = event not in _REACHING_OUT and all(map(may_write, named))
        if not allowed:
            raise ReadOnly

    sys.addaudithook(judge)


def _own_files() -> Iterable[str | Path]:
    """Yield where the program, its libraries and its built-in data are."""
    root = paths.app_root()
    yield from (PACKAGE, *(root / name for name in ("app.py", "pages", "data", ".streamlit")))
    # The folder that it was started in may be on the path, and holds the user's own files.
    yield from {_real(folder) for folder in sys.path} - {_real("."), root}
    yield from (*zoneinfo.TZPATH, *_MACHINE, *filter(None, [os.environ.get("SYMLAB_DATA_DIR")]))


def _is_path(argument: object) -> bool:
    """A number is a file that is open already, and so was judged."""
    return isinstance(argument, str | bytes | os.PathLike)


def _real(path: Any) -> Path:
    return Path(os.path.realpath(os.fsdecode(path)))


def _ration(seconds: float) -> None:
    """Raise `TookTooLong` in a thread that has worked for `seconds` since it last rested, until it rests."""
    process = psutil.Process()
    before: dict[threading.Thread, tuple[float, float]] = {}
    while True:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        used = {thread.id: thread.user_time + thread.system_time for thread in process.threads()}
        now = {}
        for thread in set(threading.enumerate()) - _trusted:
            total = used.get(thread.native_id or 0, 0.0)
            last, at_rest = before.get(thread, (0.0, 0.0))
            now[thread] = total, total if total == last else at_rest
            if total - now[thread][1] > seconds and thread.ident:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread.ident), ctypes.py_object(TookTooLong)
                )
        before = now
