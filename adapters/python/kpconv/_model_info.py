"""What a model reads and gives."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from . import _structs as c
from ._library import decode
from ._values import real, text, whole


class InputFeature(NamedTuple):
    """One column of a network's input: `field * scale + offset`."""

    name: str  # "1", "z", "red", "local_height", a field's name, and so on.
    scale: float = 1
    offset: float = 0


class ClassInfo(NamedTuple):
    """What one logit stands for."""

    code: int
    name: str = ""


class ModelInfo(NamedTuple):
    task: str  # "segmentation", "classification", or "features" for a backbone.
    cell: float  # The input is subsampled at this size.
    input_radius: float  # Of the spheres that it was trained on.
    levels: int
    neighbor_limits: list[int]  # One for each level, or none if they are not known.
    features: list[InputFeature]
    classes: list[ClassInfo]
    weight_count: int
    outputs: list[str]  # The layers that it offers, apart from its logits.


Features = Iterable[str | InputFeature]
Classes = Iterable[int | ClassInfo] | Mapping[int, str]


def feature_list(features: Features | None) -> Any:
    if features is None:
        return None
    if isinstance(features, (str, InputFeature)):
        raise TypeError(f"features must be a list, such as [{features!r}]")
    given = (InputFeature(*it) if isinstance(it, tuple) else InputFeature(it) for it in features)
    return c.Features.of(
        [
            c.Feature(text(it.name, "a feature"), real(it.scale, "scale"), real(it.offset, "offset"))
            for it in given
        ]
    )


def class_list(classes: Classes | None) -> Any:
    if classes is None:
        return None
    entries: Iterable[Any] = classes.items() if isinstance(classes, Mapping) else classes
    given = (ClassInfo(*it) if isinstance(it, tuple) else ClassInfo(it) for it in entries)
    return c.Classes.of(
        [c.Class(whole(it.code, "a class code", -(2**31)), text(it.name, "a class name")) for it in given]
    )


def read_model_info(info: c.ModelInfo) -> ModelInfo:
    return ModelInfo(
        c.TASK[info.task],
        info.cell,
        info.input_radius,
        info.levels,
        info.neighbor_limits.read(),
        [InputFeature(decode(it.name), it.scale, it.offset) for it in info.features.read()],
        [ClassInfo(it.code, decode(it.name)) for it in info.classes.read()],
        info.weight_count,
        [decode(name) for name in info.outputs.read()],
    )
