"""Brings map coordinates near zero, where float32 can hold them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _structs as c
from ._callbacks import warn

Origins = NDArray[np.float64]  # [B, 3]: one for each cloud.

# From here on, neighbouring float32 values are about half a millimetre apart or more.
_FAR = 4096
# Rounding may move a point by this share of the length that a call works at.
_TOLERANCE = 0.01
_FLOAT32 = np.dtype(np.float32)


def fits_float32(points: NDArray[Any]) -> bool:
    return points.dtype is _FLOAT32 or np.can_cast(points.dtype, _FLOAT32)


def _counts(points: NDArray[Any], lengths: c.Int64s | None) -> list[int]:
    """The rows of each cloud. Empty for arguments that the call is going to refuse."""
    if points.shape[1:] != (3,):
        return []
    if lengths is None or lengths.count == 0:
        return [len(points)]
    counts: list[int] = lengths.read()
    return counts if min(counts) >= 0 and sum(counts) == len(points) else []


def _middle(cloud: NDArray[Any]) -> list[float]:
    if len(cloud) == 0:
        return [0, 0, 0]
    sample = cloud[:: len(cloud) // 32 + 1].astype(np.float64)
    sample.sort(0)
    middle: list[float] = sample[len(sample) // 2].tolist()
    if all(map(math.isfinite, middle)):
        return middle
    return _middle(cloud[np.isfinite(cloud.astype(np.float64)).all(axis=1)])


def map_origins(points: NDArray[Any], lengths: c.Int64s | None) -> Origins | None:
    """A position in each cloud, with 0 on the axes where it is near. None if nothing needs to move."""
    if fits_float32(points):
        return None
    origins, start = [], 0
    for count in _counts(points, lengths):
        origins.append([it if abs(it) >= _FAR else 0 for it in _middle(points[start : start + count])])
        start += count
    return np.array(origins, np.float64) if any(map(any, origins)) else None


def _spacing(points: NDArray[Any], rows: NDArray[np.intp]) -> float:
    """How far a few of these rows typically are from their nearest distinct point."""
    nearest = []
    for row in rows[:: len(rows) // 5 + 1]:
        offsets = points - points[row]
        squares = np.einsum("ij,ij->i", offsets, offsets)
        nearest.append(squares.min(initial=math.inf, where=squares > 0))
    return math.sqrt(np.median(nearest))


def _warn_of_rounding(exact: NDArray[Any], rounded: NDArray[np.float32], name: str, scale: float) -> None:
    magnitudes = np.abs(rounded)
    # On a few points, `max` takes twice as long.
    reach = magnitudes.item(magnitudes.argmax())
    if math.isnan(reach):
        reach = np.fmax.reduce(magnitudes, axis=None)
    if reach < (scale * _TOLERANCE * 2**24 if scale > 0 else _FAR):
        return
    finite = np.isfinite(rounded).all(axis=1)
    exact = exact[finite].astype(np.float64, copy=False)
    errors = np.abs(exact - rounded[finite]).max(axis=1)
    worst = errors.max(initial=0)
    if worst == 0:
        return
    if not scale > 0:
        scale = _spacing(exact, np.flatnonzero(errors > worst / 4))
    if worst > scale * _TOLERANCE:
        warn(
            f"rounding the {name} to float32 moves them by up to {worst:.2g}, which is too much for "
            f"distances of {scale:.2g}; split them into compact clouds, and subtract an origin from each"
        )


def local_points(
    points: NDArray[Any], name: str, origins: Origins | None, lengths: c.Int64s | None, scale: float
) -> NDArray[Any]:
    """Each cloud less its origin, in float32. Warns if that is too coarse for distances of `scale`, or with
    a scale of 0, for the spacing of the points."""
    if origins is not None:
        counts = _counts(points, lengths)
        if len(counts) != len(origins):
            return points
        points = points - (origins if len(counts) == 1 else origins.repeat(counts, axis=0))
    elif fits_float32(points) or points.shape[1:] != (3,):
        return points
    rounded = points.astype(_FLOAT32, "C")
    if len(points) > 0:
        _warn_of_rounding(points, rounded, name, scale)
    return rounded
