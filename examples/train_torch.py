"""Trains a segmentation network in PyTorch on a labelled scan, and scores it on a strip that it never saw.

python train_torch.py village.laz --layer kpconvx
"""

import argparse
import math
from itertools import pairwise
from typing import NamedTuple

import kpconv
import kpconv.torch as kp
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

WIDTHS = (32, 64, 128, 256)
SPHERE_RADIUS = 30  # In cells, like the next.
SEARCH_RADIUS = 2.5
NEIGHBORS = 30


class Level(NamedTuple):
    points: Tensor
    table: Tensor
    inverse: Tensor  # The row here of each point of the finer level.


def pyramid(points: Tensor, lengths: Tensor, cell: float, layer: str) -> list[Level]:
    # Kernel points that move need neighbours to move to.
    reach = 2 if layer == "deformable" else 1
    levels = []
    for depth in range(len(WIDTHS)):
        points, lengths, _, _, inverse = kp.grid_subsample(points, cell * 2**depth, lengths)
        radius = reach * SEARCH_RADIUS * cell * 2**depth
        table = kp.radius_search(points, points, radius, reach**2 * NEIGHBORS, lengths, lengths)
        levels.append(Level(points, table, inverse))
    return levels


def unary(inner: int, outer: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inner, outer, bias=False), nn.BatchNorm1d(outer), nn.LeakyReLU(0.1))


class Block(nn.Module):
    """A residual block round one convolution."""

    def __init__(self, layer: str, inner: int, outer: int, radius: float) -> None:
        super().__init__()
        width = outer // 2
        self.narrow = unary(inner, width)
        if layer in ("rigid", "deformable"):
            self.convolve = (kp.KPConv if layer == "rigid" else kp.DeformableKPConv)(width, width, radius)
        else:
            self.convolve = (kp.KPConvD if layer == "kpconvd" else kp.KPConvX)(width, radius)
        self.widen = nn.Sequential(nn.BatchNorm1d(width), nn.LeakyReLU(0.1), unary(width, outer))
        self.shortcut = unary(inner, outer)

    def forward(self, level: Level, x: Tensor) -> Tensor:
        return self.widen(
            self.convolve(level.points, level.points, level.table, self.narrow(x))
        ) + self.shortcut(x)


class Network(nn.Module):
    """A U-Net that reads only the shape of the cloud."""

    def __init__(self, layer: str, cell: float, classes: int) -> None:
        super().__init__()
        radius = SEARCH_RADIUS * cell
        self.stem = kp.KPConv(1, WIDTHS[0], radius)
        self.encoder = nn.ModuleList(
            Block(layer, WIDTHS[max(depth - 1, 0)], width, radius * 2**depth)
            for depth, width in enumerate(WIDTHS)
        )
        self.decoder = nn.ModuleList(unary(fine + coarse, fine) for fine, coarse in pairwise(WIDTHS))
        self.head = nn.Linear(WIDTHS[0], classes)

    def forward(self, levels: list[Level]) -> Tensor:
        """The logits of the points that the pyramid was built from."""
        points, table, inverse = levels[0]
        x = self.stem(points, points, table, points.new_ones(len(points), 1))
        skips: list[Tensor] = []
        for level, block in zip(levels, self.encoder, strict=True):
            x = block(level, kp.pool_cells(x, level.inverse, len(level.points)) if skips else x)
            skips.append(x)
        for depth in reversed(range(len(self.decoder))):
            x = kp.nearest_upsample(x, levels[depth + 1].inverse)
            x = self.decoder[depth](torch.cat([x, skips[depth]], 1))
        return kp.nearest_upsample(self.head(x), inverse)

    def regularizer(self) -> Tensor:
        return sum(m.regularizer for m in self.modules() if isinstance(m, kp.DeformableKPConv))


class Spheres(NamedTuple):
    """Makes a batch from the rows of some centres. It runs in the loader's workers."""

    points: Tensor
    labels: Tensor
    cell: float
    layer: str

    def __call__(self, centres: list[int]) -> tuple[list[Level], Tensor]:
        clouds, labels = [], []
        for centre in centres:
            around = self.points - self.points[centre]
            inside = around.norm(dim=1) < SPHERE_RADIUS * self.cell
            angle = 2 * math.pi * torch.rand(()).item()
            cos, sin = math.cos(angle), math.sin(angle)
            clouds.append(around[inside] @ torch.tensor([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]))
            labels.append(self.labels[inside])
        lengths = torch.tensor([len(cloud) for cloud in clouds])
        return pyramid(torch.cat(clouds), lengths, self.cell, self.layer), torch.cat(labels)


def moved(levels: list[Level], device: str) -> list[Level]:
    return [Level(*(tensor.to(device) for tensor in level)) for level in levels]


def train(network: Network, spheres: Spheres, steps: int, device: str) -> None:
    # Each class is the centre of as many spheres as any other.
    chances = 1 / spheres.labels.bincount()[spheres.labels]
    centres = torch.multinomial(chances, 4 * steps, replacement=True).tolist()
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
    for step, (levels, labels) in enumerate(DataLoader(centres, 4, collate_fn=spheres, num_workers=1), 1):
        loss = nn.functional.cross_entropy(network(moved(levels, device)), labels.to(device))
        optimizer.zero_grad()
        (loss + 0.1 * network.regularizer()).backward()
        optimizer.step()
        schedule.step()
        if step % 10 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", help="a point cloud with a classification field")
    parser.add_argument("--layer", choices=["rigid", "deformable", "kpconvd", "kpconvx"], default="rigid")
    parser.add_argument("--cell", type=float, default=0.4, help="in the scan's units")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()
    torch.manual_seed(0)

    cloud = kpconv.Cloud.read(options.scan).subsample(options.cell)
    # Map coordinates do not fit float32.
    points = torch.tensor(cloud.points - cloud.points.mean(0), dtype=torch.float32)
    codes, labels = torch.tensor(cloud.classification()).unique(return_inverse=True)
    seen = points[:, 0].argsort().argsort() < 0.75 * len(points)

    network = Network(options.layer, options.cell, len(codes)).to(options.device)
    train(
        network,
        Spheres(points[seen], labels[seen], options.cell, options.layer),
        options.steps,
        options.device,
    )

    strip = points[~seen].to(options.device)
    with torch.no_grad():
        logits = network.eval()(pyramid(strip, torch.tensor([len(strip)]), options.cell, options.layer))
    scores = kpconv.score(codes[labels[~seen]].numpy(), codes[logits.argmax(1).cpu()].numpy())
    print(f"mean IoU on the held-out strip: {scores.mean_iou:.3f}")


if __name__ == "__main__":
    main()
