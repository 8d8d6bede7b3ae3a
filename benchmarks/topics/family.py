"""The rigid convolution's gradients, the deformable convolution, KPConvD and KPConvX."""

from collections.abc import Callable
from functools import partial

import dense_family
import dense_layer
import torch
from peers import Work, Workload, close_rows, on_every_workload, require_agreement
from report import Figures, Row
from torch import Tensor

Tensors = dict[str, Tensor]


def deformable(t: Tensors, cell: float) -> Tensors:
    shared = (t["crop"], t["table"], t["features"], t["kernel_points"])
    offsets = dense_layer.convolve(t["crop"], *shared, t["offset_weights"], 1.2 * cell) + t["offset_bias"]
    return {"out": dense_family.convolve_deformable(*shared, t["weights"], offsets, 1.2 * cell)}


def depthwise(t: Tensors, cell: float) -> Tensors:
    modulations = dense_family.attention(t["features"], t) if "attention" in t else None
    shared = (t["crop"], t["table"], t["features"], t["kernel_points"], t["weights"])
    return {"out": dense_family.convolve_depthwise(*shared, 2.1 * cell, modulations)}


# Each work's title, peer and target.
WORKS: dict[str, tuple[str, Callable[[Tensors, float], Tensors], float]] = {
    "train32": ("Forward and backward, 32 channels", dense_layer.train, 12),
    "train128": ("Forward and backward, 128 channels", dense_layer.train, 5),
    "deformable32": ("Deformable, 32 channels", deformable, 15),
    "kpconvd64": ("KPConvD, 64 channels", depthwise, 10),
    "kpconvx64": ("KPConvX, 64 channels", depthwise, 10),
}


def checked_peer(w: Workload, work: str) -> Work:
    tensors = {
        name.removeprefix(f"{work}_"): torch.from_numpy(array)
        for name, array in w.arrays("family").items()
        if name == "crop" or name.startswith(f"{work}_")
    }
    tensors["table"] = torch.where(tensors["table"] < 0, len(tensors["crop"]), tensors["table"]).long()
    peer = WORKS[work][1]
    # Rounding decides the nearest kernel point of an edge that lies halfway between two.
    share = 0.999 if peer is depthwise else 1
    for name, found in peer(tensors, w.cell).items():
        same = close_rows(found.numpy(), tensors[name].numpy())
        require_agreement(f"the dense {work}'s {name} on the {w.name}", same, share)
    return lambda: peer(tensors, w.cell)


PEERS = on_every_workload({f"{work}/dense": partial(checked_peer, work=work) for work in WORKS})


def rows(figures: Figures) -> list[Row]:
    return [
        figures.of(work, title).faster("dense", "dense PyTorch", target)
        for work, (title, _, target) in WORKS.items()
    ]
