"""The standard network in dense PyTorch, with its pyramid from NumPy and a kd-tree."""

from pathlib import Path

import numpy as np
import torch
from dense_layer import convolve, gather
from numpy.typing import NDArray
from pykdtree.kdtree import KDTree
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import batch_norm, leaky_relu

Points = NDArray[np.float32]

ENCODER = ["simple", "resnetb"] + 4 * ["resnetb_strided", "resnetb", "resnetb"]


def subsample(points: Points, cell: float) -> Points:
    cells = np.floor(points * np.float32(1 / cell)).astype(np.int64)
    cells -= cells.min(0)
    keys = np.ravel_multi_index(tuple(cells.T), cells.max(0) + 1)
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    sums = np.stack([np.bincount(inverse, points[:, axis]) for axis in range(3)], 1)
    return np.asarray(sums / counts[:, None], np.float32)


def search(queries: Points, supports: Points, cap: int, radius: float | None = None) -> Tensor:
    _, rows = KDTree(supports).query(queries, k=cap, distance_upper_bound=radius)
    return torch.from_numpy(np.minimum(rows.reshape(len(queries), cap), len(supports)).astype(np.int64))


def act(x: Tensor) -> Tensor:
    return leaky_relu(x, 0.1)


class Network:
    """The standard network, with the tensors of a model file."""

    def __init__(self, path: Path, cell: float, limits: list[int]) -> None:
        self.state = {name: tensor.clone() for name, tensor in load_file(path).items()}
        self.cell = cell
        self.limits = limits
        self.training = False

    def start_training(self) -> list[Tensor]:
        """Returns the tensors to optimise."""
        self.training = True
        return [
            t.requires_grad_()
            for name, t in self.state.items()
            if name.endswith(("weights", "weight", "bias"))
        ]

    def norm(self, x: Tensor, prefix: str) -> Tensor:
        if f"{prefix}.bias" in self.state:
            return x + self.state[f"{prefix}.bias"]
        mean, variance, weight, bias = (
            self.state[f"{prefix}.batch_norm.{role}"]
            for role in ("running_mean", "running_var", "weight", "bias")
        )
        return batch_norm(x, mean, variance, weight, bias, self.training, 0.02)

    def has(self, prefix: str) -> bool:
        return f"{prefix}.mlp.weight" in self.state

    def unary(self, x: Tensor, prefix: str) -> Tensor:
        return self.norm(x @ self.state[f"{prefix}.mlp.weight"].T, f"{prefix}.batch_norm")

    # The next five are what a fork can swap for ours.

    def subsample(self, points: Points, cell: float) -> Points:
        return subsample(points, cell)

    def search(self, queries: Points, supports: Points, cap: int, radius: float) -> Tensor:
        return search(queries, supports, cap, radius)

    def convolve(
        self, prefix: str, queries: Tensor, supports: Tensor, table: Tensor, x: Tensor, extent: float
    ) -> Tensor:
        kernel, weights = self.state[f"{prefix}.kernel_points"], self.state[f"{prefix}.weights"]
        return convolve(queries, supports, table, x, kernel, weights, extent)

    def max_pool(self, x: Tensor, table: Tensor) -> Tensor:
        return gather(x, table).amax(1)

    def upsample(self, x: Tensor, table: Tensor) -> Tensor:
        return x[table[:, 0]]

    def forward(self, points: Points) -> Tensor:
        cell, x = self.cell, torch.ones(len(points), 1)
        skips: list[tuple[Tensor, Tensor]] = []
        within = self.search(points, points, self.limits[0], 2.5 * cell)
        for i, block in enumerate(ENCODER):
            p, strided = f"encoder_blocks.{i}", block.endswith("strided")
            queries = self.subsample(points, 2 * cell) if strided else points
            table = self.search(queries, points, self.limits[len(skips)], 2.5 * cell) if strided else within
            y = act(self.unary(x, f"{p}.unary1")) if self.has(f"{p}.unary1") else x
            y = self.convolve(
                f"{p}.KPConv", torch.from_numpy(queries), torch.from_numpy(points), table, y, 1.2 * cell
            )
            if block == "simple":
                x = act(self.norm(y, f"{p}.batch_norm"))
                continue
            y = self.unary(act(self.norm(y, f"{p}.batch_norm_conv")), f"{p}.unary2")
            if strided:
                skips.append((x, self.search(points, queries, 1, 5 * cell)))
                x, points, cell = self.max_pool(x, table), queries, 2 * cell
                within = self.search(points, points, self.limits[len(skips)], 2.5 * cell)
            x = act(y + (self.unary(x, f"{p}.unary_shortcut") if self.has(f"{p}.unary_shortcut") else x))
        for i, (skip, nearest) in enumerate(reversed(skips)):
            x = act(
                self.unary(torch.cat([self.upsample(x, nearest), skip], 1), f"decoder_blocks.{2 * i + 1}")
            )
        return self.unary(act(self.unary(x, "head_mlp")), "head_softmax")
