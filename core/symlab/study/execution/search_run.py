"""Carrying out a search in its worker."""

import math
from contextlib import closing
from typing import TYPE_CHECKING

from symlab.study.execution import spawning
from symlab.study.execution.job import Job

if TYPE_CHECKING:
    from symlab.study.execution.tasks import Runner


def execute(job: Job) -> str:
    with closing(_start_runner(job)) as runner:
        # Imported only now, so that the engine loads in another process while pandas does in this one.
        from symlab.study.execution.coordinator import Coordinator
        from symlab.study.search import Search

        search = Search(job.store, job.run)
        runner.load(search.rows)
        return Coordinator(job, search, runner).run()


def _start_runner(job: Job) -> "Runner":
    settings = job.run.settings
    if settings.get("refit"):
        from symlab.study.execution.refitting import RefitRunner
        from symlab.study.search import Search

        job.await_compilation()
        return RefitRunner(Search(job.store, job.run))
    if job.run.scheduler:
        from symlab.study.execution.cluster import ClusterRunner

        return ClusterRunner(job, job.run.scheduler)
    if settings["method"] != "gplearn":
        job.await_compilation()
    context = spawning.prepare(settings["method"])
    from symlab.study.execution.local import LocalRunner, usable_cores

    fits = math.inf if settings["leave_one_out"] else (settings["trials"] or math.inf) * settings["folds"]
    return LocalRunner(context, int(min(job.run.workers or usable_cores(), fits)), job.store.log(job.run.id))
