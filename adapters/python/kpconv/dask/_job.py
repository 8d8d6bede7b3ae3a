"""The client's side: splits a survey into parts, and gathers their reports."""

import contextlib
import os
import pickle
import uuid
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from distributed import Client

from .._errors import FileAccessError, InvalidArgumentError, KPConvWarning
from .._model import Model
from .._survey import FileReport, Paths, as_model, paths_in, plan_survey, raise_failures
from .._values import PathLike, whole
from ._dispatch import run_parts
from ._part import Job

# More parts even out the workers' loads, but both sides of a border between parts label its tiles.
_PARTS_PER_WORKER = 4


def _left_out(source: Path, output: Path) -> FileReport:
    reason = f"no part took {source}: the workers did not all find the same files. Run the job again"
    return FileReport(source, output, "failed", FileAccessError(reason), 0, {}, 0, 0)


def segment_files(
    client: Client,
    inputs: Paths,
    output: PathLike,
    model: Model | PathLike | None = None,
    *,
    extension: str = "",
    parts: int | None = None,
    device: str | Sequence[str] = "auto",
    threads: int | None = None,
    check: bool = True,
    on_file: Callable[[FileReport], object] | None = None,
    **options: Any,
) -> list[FileReport]:
    """Does what `kpconv.segment_files` does, with its `options`, as `parts` tasks: by default four for each
    worker. Each worker runs one at a time.

    The workers of a machine share out its cores, unless `threads` is given, and its GPUs, unless `device`
    names one device for them all or a list to share out. `on_file` runs here, as each part ends.
    """
    if not isinstance(client, Client):
        raise TypeError(f"the first argument must be a distributed.Client, not {type(client).__name__}")
    if refused := {"part", "progress"} & options.keys():
        raise TypeError(f"a cluster's job takes no {min(refused)}; use parts and on_file")
    devices = [device] if isinstance(device, str) else list(device) if isinstance(device, Sequence) else []
    if not devices or not all(isinstance(it, str) for it in devices):
        raise InvalidArgumentError(f"device must be a name or a list of names, not {device!r}")
    if parts is None:
        parts = _PARTS_PER_WORKER * max(len(client.nthreads()), 1)

    # Workers have working folders of their own, and must all get the same files.
    survey = plan_survey(inputs, output, extension)
    files = [(source.absolute(), target.absolute()) for source, target in map(paths_in, survey.files.read())]
    parts = min(whole(parts, "parts", 1), len(files))
    job = Job(
        name=uuid.uuid4().hex,
        inputs=[source for source, _ in files],
        found={source for source, _ in files if os.path.exists(source)},
        output=f"{Path(output).absolute()}{os.sep if survey.records else ''}",
        model=pickle.dumps(as_model(model)),
        options={**options, "extension": extension, "parts": parts},
        devices=devices,
        threads=None if threads is None else whole(threads, "threads"),
    )

    reports: dict[Path, FileReport] = {}
    said: set[str] = set()
    with contextlib.closing(run_parts(client, job, parts)) as results:
        for of_part, messages in results:
            for message in messages:
                if message not in said:
                    said.add(message)
                    warnings.warn(message, KPConvWarning, stacklevel=2)
            for report in of_part:
                reports[report.output] = report
                if on_file is not None:
                    on_file(report)

    in_order = [reports.get(target) or _left_out(source, target) for source, target in files]
    if check:
        raise_failures(in_order)
    return in_order
