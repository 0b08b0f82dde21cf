"""Sharing one data folder between machines, as the nodes of a cluster share a home."""

import hashlib
import os
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import quote, unquote

import psutil

from symlab.errors import InputError

# Mount options and types under which a lock stays on its machine: of NFS, Lustre, SMB and SSHFS.
_LOCAL_LOCKS = frozenset((
    "nolock", "local_lock=all", "local_lock=flock", "local_lock=posix", "localflock", "noflock", "nobrl", "fuse.sshfs",
))  # fmt: skip
# Twice as long as NFS may remember a file's time.
_LEASE_SECONDS = 120
_LEASE = "used-by-"


def queue_name() -> str:
    """Name the cores that this process may use. A batch system gives two jobs on one node different ones."""
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    return f"{_machine()}-{hashlib.sha256(repr(cores).encode()).hexdigest()[:8]}"


def claim(folder: Path) -> None:
    """Keep a folder to one machine at a time if locks there do not reach the others. SQLite depends on them."""
    if not (cause := _why_locks_stay_local(folder)):
        return
    ours = folder / f"{_LEASE}{_machine()}.lock"
    before = _touched(ours)
    ours.touch()
    # Every time here is the file server's, so the machines' clocks need not agree.
    recent = _touched(ours) - _LEASE_SECONDS
    if before > recent:
        return
    for theirs in folder.glob(f"{_LEASE}*.lock"):
        if theirs != ours and _touched(theirs) > recent:
            ours.unlink(missing_ok=True)
            raise InputError(
                f"The machine {unquote(theirs.stem.removeprefix(_LEASE))} has used {folder} in the last "
                f"{_LEASE_SECONDS} s, and locks there do not reach other machines ({cause}), so two at once would "
                "damage the store. Wait until it is done, or give each job a folder of its own in SYMLAB_HOME."
            )


def _machine() -> str:
    return quote(socket.gethostname(), safe="")


def _touched(file: Path) -> float:
    with suppress(FileNotFoundError):
        return file.stat().st_mtime
    return 0.0


@cache
def _why_locks_stay_local(folder: Path) -> str:
    mounts = [mount for mount in psutil.disk_partitions(all=True) if folder.is_relative_to(mount.mountpoint)]
    # Of two mounts on one point, the later hides the earlier.
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return min(_LOCAL_LOCKS & {mount.fstype, *mount.opts.split(",")}, default="") if mount else ""
