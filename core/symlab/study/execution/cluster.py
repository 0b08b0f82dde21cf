"""Running fits on a Dask cluster."""

import pickle
import queue
import uuid
import warnings
from concurrent.futures import CancelledError
from contextlib import nullcontext, suppress
from functools import cache
from typing import Any

from symlab.engine.warmup import COMPILED_METHODS, rehearse, warm_up
from symlab.errors import InputError
from symlab.study.execution.job import Job
from symlab.study.execution.tasks import SplitRows, Task, TaskReport, perform
from symlab.study.storage.keys import FitKey

_CONNECT_SECONDS = 4
_LOADING = (
    "The cluster's workers are loading the engine. The first time, they compile it for about half a minute."
)


class ClusterRunner:
    """Sends the rows once and a task for each fit. Dask reruns a fit whose worker dies.

    A worker gets fits once it has compiled and loaded the engine. The run's clock stands while all are doing so.
    """

    def __init__(self, job: Job, address: str) -> None:
        self._client, self._job, self._message = _connect(address), job, ""
        self._loading: dict[str, Any] = {}
        # The threads of each worker that is ready.
        self._ready: dict[str, int] = {}
        self._topic = f"symlab-{uuid.uuid4().hex}"
        self._news: queue.SimpleQueue[TaskReport] = queue.SimpleQueue()
        self._futures: dict[FitKey, Any] = {}
        self._client.subscribe_topic(self._topic, lambda event: self._news.put(pickle.loads(event[1])))
        self._call_roll()

    def load(self, rows: SplitRows) -> None:
        with warnings.catch_warnings():
            # Dask would rather we scattered large data, but scattered data dies with the workers that hold it.
            warnings.filterwarnings("ignore", "Sending large graph")
            self._rows = self._client.submit(pickle.loads, pickle.dumps(rows), pure=False)

    @property
    def slots(self) -> int:
        return sum(self._ready.values()) or len(self._loading)

    @property
    def has_room(self) -> bool:
        return len(self._futures) < sum(self._ready.values())

    def submit(self, task: Task) -> None:
        self._futures[task.key] = self._client.submit(
            _perform,
            task,
            self._rows,
            self._topic,
            pure=False,
            workers=list(self._ready),
            allow_other_workers=True,
        )

    def reports(self, timeout: float) -> list[TaskReport]:
        if self._client.status != "running":
            raise InputError("The connection to the Dask scheduler was lost. Resume the run when it is back.")
        news = []
        with self._job.clock_paused() if self._all_are_loading else nullcontext():
            with suppress(queue.Empty):
                news.append(self._news.get(timeout=timeout))
                while True:
                    news.append(self._news.get_nowait())
            self._call_roll()
        if (message := _LOADING if self._all_are_loading else "") != self._message:
            self._message = message
            self._job.report(message=message)
        # Progress can arrive after its fit's result.
        news = [report for report in news if report.key in self._futures]
        for key in [key for key, future in self._futures.items() if future.done()]:
            future = self._futures.pop(key)
            if future.status == "error":
                news.append(TaskReport(key, "failed", error=repr(future.exception())))
            else:
                news.append(future.result())
        return news

    def close(self) -> None:
        self._client.close()

    @property
    def _all_are_loading(self) -> bool:
        return bool(self._loading) and not self._ready

    def _call_roll(self) -> None:
        """Have new workers load the engine, and note which are done. One that failed to says why in its first fit."""
        threads = self._client.nthreads()
        self._loading = {
            worker: self._loading.get(worker)
            or self._client.submit(
                _load_engine, self._job.run.settings["method"], workers=[worker], pure=False
            )
            for worker in threads
        }
        self._ready = {worker: count for worker, count in threads.items() if self._loading[worker].done()}


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs the cluster extra: pip install ".[cluster]"') from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None


def _load_engine(method: str) -> None:
    if method in COMPILED_METHODS:
        warm_up()
    _rehearse_once(method)


_rehearse_once = cache(rehearse)


def _perform(task: Task, rows: SplitRows, topic: str) -> TaskReport:
    from distributed import get_worker

    _load_engine(task.recipe.method)  # Dask may have moved the fit to a worker that has only just come.
    worker = get_worker()
    state = worker.state.tasks[worker.get_current_task()]

    def send(report: TaskReport) -> None:
        worker.log_event(topic, pickle.dumps(report))

    # Dask cannot interrupt a task, but it marks the tasks of a client that has stopped or died.
    report = perform(task, rows, send, cancelled=lambda: state.state == "cancelled")
    if state.state == "cancelled":
        raise CancelledError
    return report
