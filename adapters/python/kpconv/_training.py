"""Training a segmentation network on labelled files."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from ctypes import c_double, pointer, sizeof
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from . import _structs as c
from ._callbacks import Progress
from ._cloud import Units, read_options
from ._context import Context, runner_of
from ._library import check, lib, result
from ._model import Model
from ._model_info import Features, ModelInfo, feature_list, read_model_info
from ._scores import ClassGroup, Groups, Scores, group_list, read_group, read_scores
from ._spaces import host
from ._values import PathLike, choice, doubles, int32s, path_of, whole


class LabelledFile(NamedTuple):
    """A cloud whose "classification" field holds the truth. `units` to `decimal_mark` are `Cloud.read`'s."""

    path: PathLike
    recode: Mapping[int, int] | None = None  # Replaces this file's codes first. A negative code is ignored.
    units: Units | None = None
    columns: Sequence[str] = ()
    decimal_mark: str = ""
    # The points with such a code, before `recode`, are known only to have one of the codes listed.
    one_of: Mapping[int, Sequence[int]] | None = None
    class_field: str = ""  # The field that holds the truth, if it has an unusual name.


class Augmentation(NamedTuple):
    """How far samples are varied, each at random. None leaves the choice to the library."""

    scale: float | None = None  # The largest factor by which a sample grows or shrinks, seen from above.
    stretch: float | None = None  # The same for each axis on its own.
    noise: float | None = None  # The largest standard deviation of a coordinate's noise, in cells.
    thinning: float | None = None  # The largest factor by which points are thinned.
    tilt: float | None = None  # The steepest slope that is added to the heights.
    warp: float | None = None  # The same for hills and valleys.
    halls: float | None = None  # The share of the samples in which a large hall is raised.
    houses: float | None = None  # The same for low houses.
    outliers: float | None = None  # The same for stray points far below and above the rest.
    scenes: float | None = None  # For an airborne model, the share of the samples that are generated.


class TrainingPlan(NamedTuple):
    """What was chosen, once the files are read."""

    model: ModelInfo
    classes: list[ClassGroup]
    class_points: list[int]  # In the training files.
    ignored_points: int
    held_out: float  # The share of the labelled points that is kept for validation.
    samples_per_step: int
    first_step: int  # Above 0 where a checkpoint is resumed.


class TrainingProgress(NamedTuple):
    step: int
    done: float  # From 0 to 1.
    loss: float
    points_per_second: float
    seconds_left: float
    validation: Scores | None  # After each tenth of the run.
    best: bool  # Whether this step's model was written.


class TrainingResult(NamedTuple):
    model: Model  # The best.
    best_step: int
    steps: int
    validation: Scores | None
    log: Path  # CSV
    curves: Path  # SVG
    before: Scores | None = None  # Those of `from_model` on the same points.


Files = PathLike | LabelledFile | Iterable[PathLike | LabelledFile]


def _listed(files: Files) -> list[LabelledFile]:
    given = [files] if isinstance(files, (str, os.PathLike, LabelledFile)) else files
    return [it if isinstance(it, LabelledFile) else LabelledFile(it) for it in given]


def _label_sets(files: list[LabelledFile]) -> Any:
    return c.LabelSets.of(
        [
            c.LabelSet(index, whole(code, "a code of one_of"), int32s(codes, "one_of"))
            for index, file in enumerate(files)
            for code, codes in (file.one_of or {}).items()
        ]
    )


def _file_list(files: list[LabelledFile]) -> Any:
    def convert(file: LabelledFile) -> c.LabelledFile:
        recode = file.recode or {}
        codes = (int32s(list(recode), "recode"), int32s(list(recode.values()), "recode"))
        return c.LabelledFile(
            path_of(file.path),
            *codes,
            pointer(read_options(file.units, file.columns, file.decimal_mark, file.class_field)),
        )

    return c.LabelledFiles.of([convert(it) for it in files])


def _optional_scores(scores: Any) -> Scores | None:
    return read_scores(scores.contents) if scores else None


def _plan(it: c.TrainingPlan) -> TrainingPlan:
    classes = [read_group(group) for group in it.classes.read()]
    model = read_model_info(it.model.contents)
    return TrainingPlan(
        model,
        classes,
        it.class_points.read(),
        it.ignored_points,
        it.held_out,
        it.samples_per_step,
        it.first_step,
    )


def _progress(it: c.TrainingProgress) -> TrainingProgress:
    validation = _optional_scores(it.validation)
    return TrainingProgress(
        it.step, it.done, it.loss, it.points_per_second, it.seconds_left, validation, bool(it.best)
    )


def suggest_cell(points: ArrayLike, *, device: str | Context = "cpu") -> float:
    """The smallest round cell at which subsampling keeps at most half of the distinct points."""
    cell = c_double()
    runner_of(device).call(lib.kpconv_suggest_cell, host().points(points, "points", "float64"), cell)
    return cell.value


def train(
    files: Files,
    model_path: PathLike,
    *,
    validation: Files = (),
    from_model: Model | PathLike | None = None,
    classes: Groups = (),
    ignored_codes: ArrayLike | None = None,
    features: Features | None = None,
    cell: float | None = None,
    input_radius: float | None = None,
    neighbor_limits: ArrayLike | None = None,
    architecture: str = "rigid",
    width: int | None = None,
    depth: int | None = None,
    levels: int | None = None,
    most_channels: int | None = None,
    hold_out: float | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    points_per_step: int | None = None,
    learning_rate: float | None = None,
    weight_decay: float | None = None,
    balance: float | None = None,
    code_weights: Mapping[int, float] | None = None,
    augmentation: Augmentation | None = None,
    seed: int = 0,
    checkpoint_seconds: float | None = None,
    restart: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
    on_start: Callable[[TrainingPlan], object] | None = None,
    on_step: Callable[[TrainingProgress], object] | None = None,
    device: str | Context = "auto",
) -> TrainingResult:
    """Trains a segmentation network, and keeps the best so far in the file `model_path`.

    The options are those of C++'s `TrainingOptions`, and None leaves the choice to the library.
    `progress(done, total)` counts the files as they are read. Ctrl-C, or an exception in `on_step`, saves a
    checkpoint after the step, which the same call resumes.
    """
    if from_model is not None and not isinstance(from_model, Model):
        from_model = Model.load(from_model)
    weights = code_weights or {}
    files, validation = _listed(files), _listed(validation)
    options = c.TrainingOptions()
    check(lib.kpconv_training_options_init(options, sizeof(options)))
    options.update(
        classes=group_list(classes),
        ignored_codes=int32s(ignored_codes, "ignored_codes"),
        features=feature_list(features),
        cell=cell,
        input_radius=input_radius,
        neighbor_limits=int32s(neighbor_limits, "neighbor_limits"),
        architecture=choice(architecture, "architecture", c.ARCHITECTURE),
        width=width,
        depth=depth,
        levels=levels,
        most_channels=most_channels,
        restart=bool(restart),
        overwrite=bool(overwrite),
        from_model=None if from_model is None else from_model._handle,
        validation=_file_list(validation),
        label_sets=_label_sets(files + validation),
        hold_out=hold_out,
        minutes=minutes,
        steps=steps,
        points_per_step=points_per_step,
        learning_rate=learning_rate,
        weight_decay=weight_decay,
        balance=balance,
        weighted_codes=int32s(list(weights), "code_weights"),
        code_weights=doubles(list(weights.values()), "code_weights"),
        seed=seed,
        checkpoint_seconds=checkpoint_seconds,
        **(augmentation or Augmentation())._asdict(),
    )
    made = result(c.TrainingResult)
    with runner_of(device).session() as session:
        guard = session.callbacks.guard
        if on_start is not None:
            options.on_start = c.OnStart(guard(lambda plan: on_start(_plan(plan.contents))))
        if on_step is not None:
            options.on_step = c.OnStep(guard(lambda step: on_step(_progress(step.contents))))
        session.run(
            lib.kpconv_train,
            session.handle,
            _file_list(files),
            path_of(model_path),
            options,
            made,
            progress=progress,
        )
    found = made.contents
    paths = (Path(os.fsdecode(found.log)), Path(os.fsdecode(found.curves)))
    return TrainingResult(
        Model.load(model_path),
        found.best_step,
        found.steps,
        _optional_scores(found.validation),
        *paths,
        _optional_scores(found.before),
    )
