"""A training step of the narrow network."""

from collections.abc import Callable

import dense
import numpy as np
import torch
from peers import Array, Work, Workload, on_every_workload, require_agreement
from report import Figures, Row

from topics.networks import network_of


def training_step(
    w: Workload, arrays: dict[str, Array], kind: type[dense.Network] = dense.Network
) -> Callable[[], float]:
    """The peer is given its sample already cut out and distorted, and the labels of its cells."""
    network = network_of(w, "narrow", kind)
    optimizer = torch.optim.AdamW(network.start_training(), lr=1e-4, betas=(0.9, 0.99), weight_decay=0)
    labels = torch.from_numpy(arrays["labels"][:, 0]).long()

    def step() -> float:
        optimizer.zero_grad()
        logits = network.forward(network.subsample(arrays["raw"], w.cell))
        loss = torch.nn.functional.cross_entropy(logits, labels, ignore_index=-1)
        torch.autograd.backward(loss)
        optimizer.step()
        return float(loss.item())

    return step


def checked_step(w: Workload) -> Work:
    arrays = w.arrays("training")
    step, ours = training_step(w, arrays), arrays["losses"]
    fall = ours[0] - ours[-1]
    require_agreement(
        f"dense training on the {w.name}", np.abs([step() for _ in ours] - ours) <= 0.02 * fall, 1
    )
    return step


PEERS = on_every_workload({"training/dense": checked_step})


def rows(figures: Figures) -> list[Row]:
    training = figures.of("training", "Training step")
    return [training.faster("dense", "dense PyTorch", 8), training.smaller(5)]
