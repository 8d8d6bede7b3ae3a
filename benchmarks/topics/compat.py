"""A training step of the dense narrow network, with parts of it swapped for those of kpconv.compat."""

from functools import cache, partial
from pathlib import Path

import dense
import numpy as np
import torch
from kpconv import compat
from peers import WORKLOADS, Setup, Work, Workload, on_every_workload, require_agreement
from report import Figures, Row
from torch import Tensor

from topics.training import training_step

CURVE_STEPS = 10


class Swapped(dense.Network):
    """With our layer, subsampling and search, called as KPConv-PyTorch calls its own."""

    def __init__(self, path: Path, cell: float, limits: list[int]) -> None:
        super().__init__(path, cell, limits)
        self.layers = {}
        for i, block in enumerate(dense.ENCODER):
            prefix = f"encoder_blocks.{i}.KPConv"
            tensors = {key: self.state[f"{prefix}.{key}"] for key in ("weights", "kernel_points")}
            kernel_size, *channels = tensors["weights"].shape
            layer = self.layers[prefix] = compat.KPConv(
                kernel_size, 3, channels[0], channels[1], 1.2 * cell, 2.5 * cell
            )
            layer.load_state_dict(tensors)
            self.state[f"{prefix}.weights"] = layer.weights
            cell *= 2 if block.endswith("strided") else 1

    def subsample(self, points: dense.Points, cell: float) -> dense.Points:
        return compat.subsample_batch(points, [len(points)], sampleDl=cell)[0]

    def search(self, queries: dense.Points, supports: dense.Points, cap: int, radius: float) -> Tensor:
        table = compat.batch_query(queries, supports, [len(queries)], [len(supports)], radius=radius)
        return torch.from_numpy(table[:, :cap].astype(np.int64))

    def convolve(
        self, prefix: str, queries: Tensor, supports: Tensor, table: Tensor, x: Tensor, extent: float
    ) -> Tensor:
        return self.layers[prefix](queries, supports, table, x)


class SwappedWithPools(Swapped):
    def max_pool(self, x: Tensor, table: Tensor) -> Tensor:
        return compat.max_pool(x, table)

    def upsample(self, x: Tensor, table: Tensor) -> Tensor:
        return compat.closest_pool(x, table)


@cache
def dense_curve(setup: Setup, name: str) -> list[float]:
    w = Workload(setup, name)
    step = training_step(w, w.arrays("training"))
    return [step() for _ in range(CURVE_STEPS)]


def checked_step(w: Workload, kind: type[dense.Network]) -> Work:
    step, expected = training_step(w, w.arrays("training"), kind), dense_curve(w.setup, w.name)
    same = np.isclose([step() for _ in expected], expected, rtol=1e-5, atol=0)
    require_agreement(f"the dense loss curve on the {w.name}", same, 1)
    return step


PEERS = on_every_workload(
    {
        "training/compat": partial(checked_step, kind=Swapped),
        "training/compat_pools": partial(checked_step, kind=SwappedWithPools),
    }
)


def rows(figures: Figures) -> list[Row]:
    def row(who: str, title: str, target: float | None) -> Row:
        values = {w: figures.time_ratio(f"{w}/training/dense", f"{w}/training/{who}") for w in WORKLOADS}
        return Row(title, "speed-up over dense PyTorch", target, False, values)

    return [
        row("compat", "PyTorch step, our layer and search", 4),
        row("compat_pools", "PyTorch step, our pools too", None),
    ]
