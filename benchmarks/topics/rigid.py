"""The rigid convolution."""

from functools import partial

import dense_layer
import torch
from peers import Work, Workload, close_rows, on_every_workload, require_agreement
from report import Figures, Row


def dense_convolution(w: Workload, channels: int) -> Work:
    arrays = w.arrays("rigid")
    crop = torch.from_numpy(arrays["crop"])
    table, x, kernel, weights, ours = (
        torch.from_numpy(arrays[f"conv{channels}_{part}"])
        for part in ("table", "features", "kernel_points", "weights", "out")
    )
    table = torch.where(table < 0, len(crop), table).long()

    def convolve() -> torch.Tensor:
        return dense_layer.convolve(crop, crop, table, x, kernel, weights, 1.2 * w.cell)

    require_agreement(
        f"the dense convolution of the {w.name}", close_rows(convolve().numpy(), ours.numpy()), 1
    )
    return convolve


PEERS = on_every_workload({f"conv{c}/dense": partial(dense_convolution, channels=c) for c in (32, 128)})


def rows(figures: Figures) -> list[Row]:
    narrow, wide = (figures.of(f"conv{c}", f"Convolution, {c} channels") for c in (32, 128))
    return [
        narrow.faster("dense", "dense PyTorch", 20),
        wide.within_floor(1),
        narrow.threads(1.8),
        wide.threads(1.8),
    ]
