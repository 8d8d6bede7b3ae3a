"""Hands a job's parts to the workers. Left to itself, Dask would give one worker a part for each thread."""

import contextlib
import pickle
import queue
from collections.abc import Generator

from distributed import Client, Event, Future

from .._survey import FileReport
from ._part import Job, label_part

_LOOK_FOR_WORKERS_SECONDS = 1


def run_parts(
    client: Client, job: Job, parts: int
) -> Generator[tuple[list[FileReport], list[str]], None, None]:
    """Yields each part's reports and warnings as it ends. Closing it early stops the others."""
    # Unlike scattered data, a task's result is made again if the workers that hold it die.
    shared = client.submit(pickle.loads, pickle.dumps(job), key=f"kpconv-job-{job.name}")
    waiting = list(range(parts))
    running: dict[Future, str | None] = {}
    ended: queue.SimpleQueue[Future] = queue.SimpleQueue()

    def start_on(worker: str | None) -> None:
        part = waiting.pop(0)
        # The preference is loose, so that Dask moves the task if its worker dies.
        where = {"workers": [worker], "allow_other_workers": True} if worker else {}
        task = client.submit(label_part, shared, part, key=(f"kpconv-part-{job.name}", part), **where)
        running[task] = worker
        task.add_done_callback(ended.put)

    try:
        while waiting or running:
            idle = client.nthreads().keys() - running.values()
            for worker in sorted(idle)[: len(waiting)]:
                start_on(worker)
            # An adaptive cluster starts no worker until it has a task.
            if not running:
                start_on(None)
            with contextlib.suppress(queue.Empty):
                task = ended.get(timeout=_LOOK_FOR_WORKERS_SECONDS)
                result = task.result()
                del running[task]
                task.release()
                yield result
    finally:
        if running and client.status == "running":
            # Dask cannot stop a task that has begun.
            Event(job.name, client).set()
            client.cancel(list(running))
        shared.release()
