"""The worker's side: labels one part of a survey."""

import os
import pickle
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Event, get_client, get_worker

from .._callbacks import collecting_warnings
from .._context import Context, devices
from .._errors import Error, FileAccessError
from .._survey import FileReport, segment_files
from ._placement import choose_device, choose_threads, place_of

_STOP_POLL_SECONDS = 1

# By the worker's address, since workers may share a process.
_turns: dict[str, threading.Lock] = {}


class Job(NamedTuple):
    name: str  # Unique. Also that of the event that stops it.
    inputs: list[Path]
    found: set[Path]  # The inputs that the client can see.
    output: str
    model: bytes
    options: dict[str, Any]
    devices: list[str]
    threads: int | None


class _StopWatcher:
    """A progress callback that raises once the client has given the job up."""

    def __init__(self, event: str) -> None:
        self._event = Event(event, get_client())
        self._next_poll = 0.0

    def __call__(self, *_progress: int) -> None:
        if time.monotonic() >= self._next_poll:
            if self._event.is_set():
                raise Error("the client stopped the job")
            self._next_poll = time.monotonic() + _STOP_POLL_SECONDS


def label_part(job: Job, part: int) -> tuple[list[FileReport], list[str]]:
    """Returns the part's reports and warnings."""
    address = get_worker().address
    # A second task may come from a worker that died, or from another job, but there is one device.
    with _turns.setdefault(address, threading.Lock()), collecting_warnings() as messages:
        stop_if_asked = _StopWatcher(job.name)
        stop_if_asked()
        # A worker that misses a file would split the survey its own way.
        for path in job.found:
            if not os.path.exists(path):
                raise FileAccessError(
                    f"the worker {address} cannot find {path}; all must see the survey at the client's paths"
                )
        place = place_of(address, get_client().nthreads())
        device = choose_device(place, job.devices, devices)
        context = Context(device, choose_threads(place) if job.threads is None else job.threads)
        reports = segment_files(
            job.inputs,
            job.output,
            pickle.loads(job.model),
            part=part,
            check=False,
            progress=stop_if_asked,
            device=context,
            **job.options,
        )
    return reports, messages
