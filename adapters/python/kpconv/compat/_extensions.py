"""Subsampling and search with KPConv-PyTorch's arguments and results. They run on the CPU."""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._errors import InvalidArgumentError
from .._search import farthest_point_sample, grid_subsample, radius_search
from .._spaces import Device, Floats, Indices, NumPySpace
from .._values import choice, typed_array


def _cpu() -> Device:
    """Beside our layer, these share PyTorch's threads too, of which a data-loader worker has one."""
    tensors = sys.modules.get("kpconv.torch._space")
    return "cpu" if tensors is None else NumPySpace(tensors.host_runner())


def _points(points: ArrayLike, name: str) -> Floats:
    return typed_array(points, name, "float32")


def _lengths(batches: ArrayLike | None) -> NDArray[Any] | None:
    return None if batches is None else np.atleast_1d(batches)


def _class_columns(classes: ArrayLike) -> list[Indices]:
    array = typed_array(classes, "classes", "int32")
    if array.ndim not in (1, 2) or array.shape[1:] == (0,):
        raise InvalidArgumentError(f"classes must have the shape [N] or [N, L], but has {list(array.shape)}")
    return list(np.atleast_2d(array.T))


def subsample_batch(
    points: ArrayLike,
    batches: ArrayLike | None,
    *,
    features: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    sampleDl: float = 0.1,
    method: str = "barycenters",
    max_p: int = 0,
    verbose: int = 0,
) -> tuple[NDArray[Any], ...]:
    """Returns points and int32 lengths, then features and int32 classes, `[M, L]`, where those were given.

    `max_p > 0` keeps that many points of each cloud, spread over all of it. As in KPConv-PyTorch, both
    methods give barycentres. Nothing is printed, whatever `verbose` is.
    """
    choice(method, "method", ("barycenters", "voxelcenters"))
    arguments = (_points(points, "points"), float(sampleDl), _lengths(batches))
    first, *others = [None] if classes is None else _class_columns(classes)
    cells = grid_subsample(*arguments, features, first, device=_cpu())
    parts: list[NDArray[Any]] = [cells.points]
    if cells.features is not None:
        parts.append(cells.features)
    if cells.labels is not None:
        votes: list[Any] = [
            cells.labels,
            *(grid_subsample(*arguments, labels=column, device=_cpu()).labels for column in others),
        ]
        parts.append(np.stack(votes, axis=1))
    lengths = cells.lengths
    if 0 < max_p < lengths.max():
        lengths = np.minimum(lengths, max_p)
        kept = np.sort(farthest_point_sample(cells.points, lengths, cells.lengths, device=_cpu()))
        parts = [part[kept] for part in parts]
    return parts[0], lengths.astype(np.int32), *parts[1:]


def subsample(
    points: ArrayLike,
    *,
    features: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    sampleDl: float = 0.1,
    method: str = "barycenters",
    verbose: int = 0,
) -> Any:
    """`subsample_batch` for one cloud. Returns the points alone, or a tuple with the features and classes."""
    means, _, *rest = subsample_batch(
        points, None, features=features, classes=classes, sampleDl=sampleDl, method=method
    )
    return (means, *rest) if rest else means


def batch_query(
    queries: ArrayLike,
    supports: ArrayLike,
    q_batches: ArrayLike,
    s_batches: ArrayLike,
    *,
    radius: float = 0.1,
) -> Indices:
    """Returns int32 `[M, longest row]`, nearest first, and padded with the number of supports."""
    of_supports = _points(supports, "supports")
    table = radius_search(
        _points(queries, "queries"),
        of_supports,
        float(radius),
        None,
        _lengths(q_batches),
        _lengths(s_batches),
        device=_cpu(),
    )
    # Read as unsigned, the padding of -1 is the largest number, so one quick pass replaces it.
    unsigned = table.view(np.uint32)
    np.minimum(unsigned, len(of_supports), out=unsigned)
    return table
