"""Labelling files of any size and number."""

import os
from collections.abc import Callable, Iterable, Mapping
from ctypes import pointer
from pathlib import Path
from typing import Any, Literal, NamedTuple

from numpy.typing import ArrayLike

from . import _structs as c
from ._callbacks import Progress, warn
from ._cloud import Units, read_options
from ._context import Context, runner_of
from ._errors import BY_STATUS, Error
from ._library import check as check_status
from ._library import decode, lib, result
from ._model import Model, segment_options
from ._values import PathLike, choice, int32s, path_of, text, whole

Paths = PathLike | Iterable[PathLike]


class FileReport(NamedTuple):
    input: Path
    output: Path
    status: Literal["labelled", "up_to_date", "failed"]
    error: Error | None  # Why it failed.
    points: int
    labelled: dict[int, int]  # The points that the model gave each code, after `recode`.
    kept: int  # The points that kept their class.
    unlabelled: int  # The others: a coordinate is not finite.


def _path_list(paths: Paths) -> Any:
    return c.Strings.of([path_of(it) for it in ([paths] if isinstance(paths, (str, os.PathLike)) else paths)])


def paths_in(file: c.SurveyFile) -> tuple[Path, Path]:
    return Path(os.fsdecode(file.input)), Path(os.fsdecode(file.output))


def _report(it: c.FileReport) -> FileReport:
    return FileReport(
        *paths_in(it.file),
        "failed" if it.status else "up_to_date" if it.up_to_date else "labelled",
        BY_STATUS.get(it.status, Error)(decode(it.error)) if it.status else None,
        it.points,
        dict(zip(it.codes.read(), it.labelled.read(), strict=True)),
        it.kept,
        it.unlabelled,
    )


def plan_survey(inputs: Paths, output: PathLike, extension: str) -> c.Survey:
    planned = result(c.Survey)
    arguments = (_path_list(inputs), path_of(output), text(extension, "extension"))
    check_status(lib.kpconv_plan_survey(*arguments, planned))
    survey: c.Survey = planned.contents
    for path in survey.left_out.read():
        warn(f"{os.fsdecode(path)} is left out, since it holds no points")
    return survey


def as_model(model: Model | PathLike | None) -> Model:
    return model if isinstance(model, Model) else Model.load(model)


def raise_failures(reports: list[FileReport]) -> None:
    errors = [report.error for report in reports if report.error is not None]
    if errors:
        count = f"{len(errors)} of {len(reports)} files failed (check=False reports each); the first: "
        raise type(errors[0])(f"{count if len(reports) > 1 else ''}{errors[0]}")


def segment_files(
    inputs: Paths,
    output: PathLike,
    model: Model | PathLike | None = None,
    *,
    extension: str = "",
    join: str = "adjacent",
    skip: ArrayLike | None = None,
    skip_withheld: bool = True,
    keep: ArrayLike | None = None,
    only: ArrayLike | None = None,
    recode: Mapping[int, int] | None = None,
    confidence: bool = False,
    probabilities: bool = False,
    height: bool = False,
    vegetation_heights: tuple[float, float] | None = None,
    force: bool = False,
    relabel_all: bool = False,
    votes: int = 1,
    tile_size: float | None = None,
    units: Units | None = None,
    columns: Iterable[str] = (),
    decimal_mark: str = "",
    restart: bool = False,
    overwrite: bool = False,
    part: int = 0,
    parts: int = 1,
    check: bool = True,
    on_file: Callable[[FileReport], object] | None = None,
    progress: Progress | None = None,
    device: str | Context = "auto",
) -> list[FileReport]:
    """Labels files, folders and "@LIST"s in bounded memory, as `kpconv segment` does, by default with the
    bundled model. `output` is a folder, or a file for a single input. In a folder, `extension` changes the
    format, and the same call resumes a job that was stopped, unless `restart`. Without `overwrite`, it
    replaces only outputs that are as a job wrote them.

    `join` says which files are one cloud: "adjacent", "all" or "none". Points of the classes in `skip` (by
    default, noise) keep theirs unseen by the network. Those in `keep`, or outside `only`, keep theirs and are
    seen. `recode` writes the model's codes as others. `confidence`, `probabilities` and `height` add
    fields. `vegetation_heights`, `force` and `relabel_all` are those of `Model.segment`.

    With `parts`, it labels only that `part` of the files, counted from 0, with the labels of the whole job.

    A file that fails does not stop the others. Its error is raised at the end, unless `check` is false.
    """
    survey = plan_survey(inputs, output, extension)
    model = as_model(model)
    recode = recode or {}
    options = c.SurveyOptions(
        segment=pointer(segment_options(tile_size, votes, vegetation_heights, force, relabel_all)),
        reading=pointer(read_options(units, columns, decimal_mark)),
        skip=None if skip is None else pointer(int32s(skip, "skip")),
        keep=int32s(keep, "keep"),
        only=int32s(only, "only"),
        recode_from=int32s(list(recode), "recode"),
        recode_to=int32s(list(recode.values()), "recode"),
        joining=choice(join, "join", c.JOINING),
        label_withheld=not skip_withheld,
        confidence=bool(confidence),
        probabilities=bool(probabilities),
        height=bool(height),
        restart=bool(restart),
        overwrite=bool(overwrite),
        part=whole(part, "part"),
        parts=whole(parts, "parts", 1),
    )
    made = result(c.FileReports)
    with runner_of(device).session() as session:
        if on_file is not None:
            options.on_file = c.OnFile(session.callbacks.guard(lambda it: on_file(_report(it.contents))))
        arguments = (model._handle, survey.files, survey.records, options, made)
        session.run(lib.kpconv_segment_files, session.handle, *arguments, progress=progress)
    reports = [_report(it) for it in made.contents.read()]
    if check:
        raise_failures(reports)
    return reports


def write_preview(
    clouds: Paths,
    picture: PathLike,
    *,
    units: Units | None = None,
    columns: Iterable[str] = (),
    decimal_mark: str = "",
    overwrite: bool = False,
    device: str | Context = "cpu",
) -> None:
    """Draws labelled files from above, shaded and in their classes' colours, as a PNG with a legend and a
    scale bar. A ".pgw" and an ".aux.xml" file beside it place it in a GIS. Without `overwrite`, it replaces
    only a picture that it drew."""
    options = c.PreviewOptions(
        reading=pointer(read_options(units, columns, decimal_mark)), overwrite=bool(overwrite)
    )
    runner_of(device).call(lib.kpconv_write_preview_with, _path_list(clouds), path_of(picture), options)
