"""Plain airborne scenes whose labels are beyond doubt, and the share of each class that must come out right.

They test a model, so none is ever trained on.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import laspy
import numpy as np
from numpy.typing import NDArray

OTHER, GROUND, BUILDING, LOW_NOISE, WIRE, HIGH_NOISE = 1, 2, 6, 7, 14, 18
HOUSE = Path(__file__).resolve().parents[2] / "shared/data/als/validation/house.laz"
Array = NDArray[Any]
Heights = Callable[[Array, Array], Array]


@dataclass
class Scene:
    xyz: Array
    truth: Array
    wanted: dict[int, float]  # For each true code, the least share of its points that must get it.
    strips: Array | None = None

    def add(self, xyz: Array, code: int, share: float) -> "Scene":
        return Scene(
            np.vstack([self.xyz, xyz]), np.append(self.truth, [code] * len(xyz)), self.wanted | {code: share}
        )

    def lift(self, inside: Array, height: float | Array, code: int, share: float) -> "Scene":
        return Scene(
            self.xyz + np.outer(inside * height, [0, 0, 1]),
            np.where(inside, code, self.truth),
            self.wanted | {code: share},
        )

    def turned(self, angle: float) -> "Scene":
        cosine, sine = np.cos(angle), np.sin(angle)
        return replace(self, xyz=self.xyz @ [[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])

    def thinned(self, density: float, seed: int) -> "Scene":
        """All the noise stays."""
        share = density * np.prod(np.ptp(self.xyz[:, :2], axis=0)) / len(self.xyz)
        kept = np.random.default_rng(seed + 2).random(len(self.xyz)) < share
        kept |= np.isin(self.truth, [LOW_NOISE, HIGH_NOISE])
        return Scene(
            self.xyz[kept], self.truth[kept], self.wanted, None if self.strips is None else self.strips[kept]
        )

    def as_las(self) -> laspy.LasData:
        """With coordinates and strips, and no intensity, returns or classes."""
        header = laspy.LasHeader(point_format=6, version="1.4")
        header.scales, header.offsets = np.full(3, 0.001), np.array([500000.0, 5000000, 0])
        cloud = laspy.LasData(header)
        cloud.xyz = self.xyz + np.array([500000, 5000000, 120])
        if self.strips is not None:
            cloud.point_source_id = self.strips
        return cloud

    def shortfalls(self, found: Array) -> str:
        """Empty if the labels are right."""
        shares = {code: np.mean(found[self.truth == code] == code) for code in self.wanted}
        return ", ".join(
            f"class {code}: {shares[code]:.1%} for {share:.1%}"
            for code, share in self.wanted.items()
            if shares[code] < share
        )


def terrain(
    seed: int,
    side: float,
    heights: Heights = lambda x, y: 0 * x,
    density: float = 8,
    noise: float = 0.02,
    share: float = 0.995,
) -> Scene:
    random = np.random.default_rng(seed)
    x, y = random.uniform(0, side, (2, int(density * side**2)))
    return Scene(
        np.column_stack([x, y, heights(x, y) + random.normal(0, noise, len(x))]),
        np.full(len(x), GROUND),
        {GROUND: share},
    )


def with_low_noise(file: Path, count: int, seed: int) -> Scene:
    cloud, random = laspy.read(file), np.random.default_rng(seed)
    xyz, codes = cloud.xyz - np.floor(cloud.xyz.min(0)), np.array(cloud.classification)
    below = xyz[random.choice(np.flatnonzero(codes == GROUND), count)] - np.outer(
        random.uniform(2, 30, count), [0, 0, 1]
    )
    return Scene(xyz, codes, {GROUND: 0.96, BUILDING: 0.96}).add(below, LOW_NOISE, 0.9)


def flat_field(seed: int) -> Scene:
    return terrain(seed, 150)


def one_low_point(seed: int) -> Scene:
    return terrain(seed, 60, density=10).add(np.array([[30, 30, -5]]), LOW_NOISE, 1)


def low_noise_in_a_suburb(seed: int) -> Scene:
    return with_low_noise(HOUSE, 57, seed)


def birds(seed: int) -> Scene:
    return terrain(seed, 60, noise=0.05).add(
        np.array([[10, 20, 200], [40, 45, 90], [41, 44, 91]]), HIGH_NOISE, 1
    )


def cliff(seed: int) -> Scene:
    return terrain(
        seed,
        160,
        lambda x, y: 25 * np.clip((x - 80 - 6 * np.sin(y / 17)) / 3, 0, 1) + 0.4 * np.sin(x / 9 + y / 13),
        share=0.98,
    )


def quarry(seed: int) -> Scene:
    def benches(x: Array, y: Array) -> Array:
        level = np.clip((np.hypot(x - 100, y - 100) + 3 * np.sin(x / 11) + 2 * np.cos(y / 7) - 15) / 18, 0, 4)
        heights: Array = 8 * (np.floor(level) + np.clip(6 * (level % 1) - 5, 0, 1))
        return heights

    return terrain(seed, 200, benches, noise=0.04, share=0.97)


def ditches(seed: int) -> Scene:
    return terrain(
        seed, 80, lambda x, y: -1.5 * np.clip(2 - 1.6 * np.abs(x % 20 - 10), 0, 1), noise=0.03, share=0.98
    )


def strips_20_cm_apart(seed: int) -> Scene:
    scene = terrain(seed, 80, lambda x, y: 0.5 * np.sin(x / 15), density=16, noise=0.03, share=0.95)
    scene.strips = 1 + np.arange(len(scene.xyz)) % 2
    scene.xyz[:, 2] += 0.2 * (scene.strips - 1)
    return scene


def hall(seed: int) -> Scene:
    scene = terrain(seed, 200, share=0.99)
    return scene.lift((np.abs(scene.xyz[:, :2] - 100) < [40, 30]).all(1), 9, BUILDING, 0.98)


def power_line(seed: int) -> Scene:
    x = np.arange(0, 120, 0.3)
    wires = [np.column_stack([x, 60 + side + 0.1 * x, 18 + (x - 60) ** 2 / 700]) for side in (-4, 0, 4)]
    return terrain(seed, 120, noise=0.04).add(
        np.vstack(wires) + np.random.default_rng(seed + 1).normal(0, 0.03, (3 * len(x), 3)), WIRE, 0.9
    )


def parked_cars(seed: int) -> Scene:
    scene = terrain(seed, 70, density=20, noise=0.03, share=0.98)
    along, across = scene.xyz[:, 0] % 14 - 7, scene.xyz[:, 1] % 5 - 2.5
    height = 0.85 + 0.6 * np.clip(2.6 - 1.8 * np.abs(along + 0.3), 0, 1) - 0.15 * across**2
    return scene.lift((np.abs(along) < 2.15) & (np.abs(across) < 0.9), height, OTHER, 0.8)


SCENES = [
    flat_field,
    one_low_point,
    low_noise_in_a_suburb,
    birds,
    cliff,
    quarry,
    ditches,
    strips_20_cm_apart,
    hall,
    power_line,
    parked_cars,
]


def variants(make: Callable[[int], Scene], seeds: int) -> Iterator[tuple[str, Scene]]:
    for seed in range(seeds):
        scene = make(seed)
        yield f"seed {seed}", scene
        yield f"seed {seed}, turned", scene.turned(0.5 + seed)
        yield f"seed {seed}, thinned", scene.thinned(2, seed)
