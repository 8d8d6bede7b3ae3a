"""A training step of the bundled architecture, as `kpconv train` takes it."""

import csv

import dense
import dense_graph
import kpconv
import laspy
import numpy as np
import torch
from peers import Peer, Work, Workload, close_rows, output_of, require_agreement
from report import Figures, Row

POINTS = 36_000
STEPS = 24
VILLAGE = "als/train/ign_village.laz"


def our_steps(w: Workload) -> Work:
    """With the sampling, the features and the generated scenes. The log tells the time of the steps alone."""
    model = w.setup.scratch / "trained.safetensors"
    command = [f"{w.setup.build}/bin/kpconv", "train", str(w.setup.data / VILLAGE), "-o", str(model)]
    options = ["--from=default", "--hold-out=0", "--overwrite", "--device=cpu", "--map=64+65+66+67+17=ignore"]
    sizes = [f"--points-per-step={POINTS}", f"--steps={STEPS}", f"--threads={w.setup.threads}"]

    def train() -> dict[str, float]:
        output_of([*command, *options, *sizes])
        with open(model.with_suffix(".log.csv")) as log:
            first, *_, last = csv.DictReader(log)
        seconds, points = (float(last[key]) - float(first[key]) for key in ("seconds", "points"))
        return {"milliseconds": 1000 * seconds * POINTS / points}

    return train


def dense_step(w: Workload) -> Work:
    """The peer is given its cells, features and labels."""
    path = w.setup.build / "share/kpconv/airborne.safetensors"
    graph, scan = dense_graph.Graph(path), np.array(laspy.read(w.setup.data / VILLAGE).xyz)
    cells = dense.subsample((scan - np.median(scan, 0)).astype(np.float32), graph.model["cells"][0])
    points = cells[np.sort(np.argsort(np.hypot(cells[:, 0], cells[:, 1]))[:POINTS])]
    torch.manual_seed(0)
    features = torch.rand(POINTS, len(graph.model["features"]))
    ours = kpconv.Model.load(path).forward(points, features.numpy(), device="cpu")
    found = graph(features, *graph.geometry(points)).numpy()
    require_agreement("the dense bundled network", close_rows(found, ours), 0.99)
    labels, optimizer = torch.from_numpy(ours.argmax(1)), torch.optim.AdamW(graph.start_training(), lr=1e-4)

    def step() -> None:
        optimizer.zero_grad()
        torch.autograd.backward(
            torch.nn.functional.cross_entropy(graph(features, *graph.geometry(points)), labels)
        )
        optimizer.step()

    return step


PEERS: dict[str, Peer] = {"bundled/step/ours": our_steps, "bundled/step/dense": dense_step}


def rows(figures: Figures) -> list[Row]:
    ratio = {"bundled model": figures.time_ratio("bundled/step/dense", "bundled/step/ours")}
    return [Row("Training step, with sampling and scenes", "speed-up over dense PyTorch", 12, False, ratio)]
