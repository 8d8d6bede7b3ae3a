"""What a call from NumPy costs beside its work: the whole time of each on four points."""

import math
from functools import partial

import kpconv
import numpy as np
from peers import Peer, Work, Workload
from report import Figures, Row

REPEATS = 1000  # So the milliseconds of a timing are the microseconds of a call.

points = np.eye(4, 3, dtype=np.float32)
features, weights = np.ones((4, 2), np.float32), np.ones((15, 2, 2), np.float32)
table = kpconv.knn_search(points, points, 4)
layer = (points.copy(), points, table, features, kpconv.make_kernel_points(15, 2.5), weights, 1.2)
q, s, _, x, p, w = (array.astype(np.float64) for array in layer[:6])
map_points = s + np.array([500_000, 5_000_000, 0])

CALLS: dict[str, Work] = {
    "grid_subsample": lambda: kpconv.grid_subsample(points, 1),
    "radius_search": lambda: kpconv.radius_search(points, points, 2.5, 4),
    "radius_search_map": lambda: kpconv.radius_search(map_points, map_points, 2.5, 4),
    "knn_search": lambda: kpconv.knn_search(points, points, 4),
    "convolve": lambda: kpconv.convolve(*layer),
    "convolve_float64": lambda: kpconv.convolve(q, s, table, x, p, w, 1.2),
    "convolve_backward": lambda: kpconv.convolve_backward(*layer, gradient=features),
}


def repeated(call: Work, _workload: Workload) -> Work:
    def work() -> None:
        for _ in range(REPEATS):
            call()

    return work


PEERS: dict[str, Peer] = {f"calls/{name}/numpy": partial(repeated, call) for name, call in CALLS.items()}


def rows(figures: Figures) -> list[Row]:
    times = {name: figures.milliseconds.get(f"calls/{name}/numpy", math.nan) for name in CALLS}
    return [Row("A call from NumPy", "microseconds on four points", 50, True, times)]
