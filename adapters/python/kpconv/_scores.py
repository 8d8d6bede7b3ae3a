"""How well predicted labels match true ones."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _structs as c
from ._library import Handle, Unpicklable, check, decode, lib, result
from ._values import int32s, text, typed_array


class ClassGroup(NamedTuple):
    """The codes that count as one class. The first stands for it."""

    codes: Sequence[int]
    name: str = ""


class ClassScore(NamedTuple):
    """The shares are from 0 to 1, or NaN where there is nothing to divide by."""

    group: ClassGroup
    truth: int
    predicted: int
    correct: int
    predicted_as: list[int]  # This class's points by predicted class, and last those of no class.
    iou: float
    precision: float
    recall: float


class Scores(NamedTuple):
    classes: list[ClassScore]
    scored_points: int
    mean_iou: float  # Over the classes that have an IoU; NaN if none has.


Groups = Iterable[int | Sequence[int] | ClassGroup]


def group_list(classes: Groups) -> Any:
    given = (it if isinstance(it, ClassGroup) else ClassGroup(np.ravel(it).tolist()) for it in classes)
    return c.ClassGroups.of(
        [c.ClassGroup(int32s(it.codes, "a class's codes"), text(it.name, "a class name")) for it in given]
    )


def read_group(group: c.ClassGroup) -> ClassGroup:
    return ClassGroup(group.codes.read(), decode(group.name))


def read_scores(scores: c.Scores) -> Scores:
    classes = [
        ClassScore(
            read_group(it.group),
            it.truth,
            it.predicted,
            it.correct,
            it.predicted_as.read(),
            it.iou,
            it.precision,
            it.recall,
        )
        for it in scores.classes.read()
    ]
    return Scores(classes, scores.scored_points, scores.mean_iou)


class LabelCounts(Unpicklable):
    """Pools the labels of several clouds, for one score."""

    _instead_of_pickling = "pass the labels, or the result of its score()"

    def __init__(self) -> None:
        self._true_codes: set[int] = set()
        self._handle = Handle(lib.kpconv_label_counts_destroy)
        check(lib.kpconv_label_counts_create(self._handle))

    def add(self, truth: ArrayLike, predicted: ArrayLike) -> None:
        codes = typed_array(truth, "truth", "int32")
        check(
            lib.kpconv_label_counts_add(self._handle, int32s(codes, "truth"), int32s(predicted, "predicted"))
        )
        self._true_codes.update(np.unique(codes).tolist())

    def score(self, classes: Groups | None = None) -> Scores:
        """As `kpconv.score`."""
        if classes is None:
            classes = sorted(code for code in self._true_codes if code >= 0)
        scores = result(c.Scores)
        check(lib.kpconv_score(self._handle, group_list(classes), scores))
        return read_scores(scores.contents)


def score(truth: ArrayLike, predicted: ArrayLike, classes: Groups | None = None) -> Scores:
    """`classes` such as `[2, [3, 4, 5], 6]` default to the true codes from 0 up. Other true codes are left
    out."""
    counts = LabelCounts()
    counts.add(truth, predicted)
    return counts.score(classes)
