"""Runs that were launched together on one split, one for each of several targets."""

import json
from collections.abc import Sequence
from contextlib import suppress

from symlab.study.storage.database import decoding
from symlab.study.storage.store import Run, Store, UnknownRun

_ATTACHMENT = "targets"


def link_targets(store: Store, run_ids: Sequence[str]) -> None:
    for run_id in run_ids:
        store.attach(run_id, _ATTACHMENT, json.dumps(run_ids).encode())


def runs_of_targets(store: Store, run_id: str) -> list[Run]:
    """Return a run and those that were launched with it and still exist, in the order of their targets."""
    with decoding(run_id):
        run_ids = list(json.loads(store.attachment(run_id, _ATTACHMENT) or "[]"))
    runs = []
    for other in run_ids:
        with suppress(UnknownRun):
            runs.append(store.run(other))
    return runs or [store.run(run_id)]
