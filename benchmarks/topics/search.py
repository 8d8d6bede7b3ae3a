"""Nearest neighbours and farthest points."""

from collections.abc import Callable
from functools import partial

import fpsample
import numpy as np
from peers import WORKLOADS, Array, Work, Workload, on_every_workload, require_agreement
from report import Figures, Row

# Its other methods are approximate.
EXACT_METHODS: dict[str, Callable[..., Array]] = {
    "plain": fpsample.fps_sampling,
    "kdtree": fpsample.bucket_fps_kdtree_sampling,
    **{f"kdline{h}": partial(fpsample.bucket_fps_kdline_sampling, h=h) for h in (5, 6, 7, 8)},
}


def are_farthest(points: Array, samples: Array) -> Array:
    """Whether each sample after the first is, to within rounding, the farthest from those before it."""
    axes, gaps = np.ascontiguousarray(points.T), np.full(len(points), np.inf, np.float32)
    farthest = np.empty(len(samples) - 1, bool)
    for step, sample in enumerate(samples[:-1]):
        np.minimum(gaps, np.square(axes - points[sample, :, None]).sum(0), out=gaps)
        farthest[step] = gaps[samples[step + 1]] >= gaps.max() * (1 - 1e-5)
    return farthest


def fpsample_sampling(method: str, w: Workload) -> Work:
    arrays = w.arrays("search")
    points, ours = arrays["points"], arrays["samples"].astype(np.int64).ravel()
    sample = partial(EXACT_METHODS[method], points, len(ours), start_idx=0)
    # It breaks ties its own way, and its trees reorder the points before they pick the start. So both sides
    # are held to the definition.
    agrees = are_farthest(points, sample())
    if method == "plain":
        agrees &= are_farthest(points, ours)
    require_agreement(f"fpsample's {method} sampling of the {w.name}", agrees, 1)
    return sample


PEERS = on_every_workload({f"farthest/{name}": partial(fpsample_sampling, name) for name in EXACT_METHODS})


def rows(figures: Figures) -> list[Row]:
    nearest = figures.of("nearest", "16 nearest")
    over_quickest = {
        w: float(
            np.min([figures.time_ratio(f"{w}/farthest/{m}", f"{w}/farthest/ours") for m in EXACT_METHODS])
        )
        for w in WORKLOADS
    }
    return [
        nearest.faster("nanoflann", "nanoflann", 3),
        nearest.threads(None),
        nearest.awkward(3),
        Row("Farthest points", "speed-up over fpsample's quickest", 1.5, False, over_quickest),
    ]
