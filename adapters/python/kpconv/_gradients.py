"""What the backward calls of layers with parameters share."""

from collections.abc import Collection
from ctypes import pointer
from typing import Any, NamedTuple

from . import _structs as c
from ._errors import InvalidArgumentError
from ._spaces import Floats, Space

Wanted = Collection[str] | None


class LayerGradients(NamedTuple):
    """Each has the shape of the argument of its name. It is None if that was not given, or not wanted."""

    features: Floats | None = None
    weights: Floats | None = None
    bias: Floats | None = None
    offsets: Floats | None = None
    attention: Floats | None = None


def backward(
    space: Space,
    function: Any,
    arguments: tuple[Any, ...],
    gradient: Any,
    wanted: Wanted,
    **inputs: c.Matrix | None,
) -> LayerGradients:
    given = {name: matrix for name, matrix in inputs.items() if matrix is not None}
    arrays = {}
    out = c.Gradients()
    for name in given if wanted is None else [wanted] if isinstance(wanted, str) else wanted:
        if name not in given:
            raise InvalidArgumentError(f"this call has no gradient for {name!r}, only for {', '.join(given)}")
        arrays[name], matrix = space.output_like(given[name])
        setattr(out, name, pointer(matrix))
    space.call(function, *arguments, space.features(gradient, "gradient"), out)
    return LayerGradients(**arrays)
