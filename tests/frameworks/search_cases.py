"""Small inputs that break other libraries: queries, supports, options, and the right rows."""

import numpy as np
from golden import on_x

CROSS = np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]], np.float32)
SPARSE = np.array([[0, 0, 0], [0.01, 0, 0], [10000, 10000, 1000]], np.float32)


def batch(query_lengths, support_lengths):
    return {"radius": 1.0, "query_lengths": query_lengths, "support_lengths": support_lengths}


UNCAPPED = {
    "the radius is left out": (on_x(0), on_x(0.5, 1, 0.99999994), {"radius": 1.0}, [[0, 2]]),
    "an empty row": (on_x(10), on_x(0), {"radius": 1.0}, [[-1]]),
    "a cloud without queries": (on_x(0, 0), on_x(0, 5, 0), batch([1, 0, 1], [1, 1, 1]), [[0], [2]]),
    "a cloud without supports": (on_x(0, 0), on_x(0), batch([1, 1], [1, 0]), [[0], [-1]]),
    "a far point": (SPARSE, SPARSE, {"radius": 0.05}, [[0, 1], [1, 0], [2, -1]]),
}
RADIUS = UNCAPPED | {
    "a cap": (on_x(0), on_x(0.9, 0.8, 0.7, 0.1, 0.2), {"radius": 1.0, "max_neighbors": 2}, [[3, 4]]),
}
NEAREST = {
    "ties": (on_x(0), CROSS, {"k": 2}, [[0, 1]]),
    "a NaN": (on_x(50.2), on_x(np.nan, *range(1, 100)), {"k": 2}, [[50, 51]]),
    "a large k": (on_x(-1), on_x(*range(3000)), {"k": 2049}, [list(range(2049))]),
}
