"""The Python peers. Each one's result is checked against ours before it is timed."""

import ctypes
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dense
import dense_layer
import laspy
import numpy as np
import open3d
import torch
from numpy.typing import NDArray
from pykdtree.kdtree import KDTree
from safetensors import safe_open

Array = NDArray[Any]
Work = Callable[[], object]


def milliseconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def require_agreement(what: str, agrees: Array, share: float) -> None:
    if not agrees.mean() >= share:
        sys.exit(f"{what} agrees with us on {agrees.mean():.3%} of the rows, and {share:.1%} are required")


def close_rows(found: Array, ours: Array) -> Array:
    return np.asarray(np.abs(found - ours).max(1) <= 1e-4 * np.abs(ours).max())


class Workload:
    """What `kpconv_benchmark --task=export` wrote for one scan."""

    def __init__(self, scratch: Path, name: str) -> None:
        self.scratch, self.name = scratch, name
        with safe_open(scratch / f"{name}.safetensors", "np") as file:
            self.arrays: dict[str, Array] = file.get_tensors()
            self.cell = float(file.metadata()["cell"])
            self.limits = [int(limit) for limit in file.metadata()["limits"].split(",")]

    def peers(self) -> dict[str, Work]:
        works = {
            "subsample/open3d": self.open3d_subsampling(),
            "search/open3d": self.open3d_search(),
            "conv32/dense": self.dense_convolution(32),
            "conv128/dense": self.dense_convolution(128),
            "narrow/dense": self.dense_network("narrow"),
            "wide/dense": self.dense_network("wide"),
        }
        return {f"{self.name}/{name}": work for name, work in works.items()}

    def open3d_subsampling(self) -> Work:
        # Open3D's grid begins half a cell below the lowest point. One extra point lays it on ours.
        raw, ours = self.arrays["raw"].astype(np.float64), self.arrays["whole"]
        anchor = (np.floor(raw.min(0) / self.cell) - 0.5) * self.cell
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(np.vstack([raw, anchor])))
        found = np.asarray(cloud.voxel_down_sample(self.cell).points, np.float32)
        distances, _ = KDTree(ours).query(found)
        require_agreement(f"Open3D's subsampling of the {self.name}", distances < 1e-3 * self.cell, 0.999)
        return lambda: cloud.voxel_down_sample(self.cell)

    def open3d_search(self) -> Work:
        points, radius = self.arrays["whole"], 2.5 * self.cell
        tensor = open3d.core.Tensor.from_numpy(points)

        def search() -> Array:
            index = open3d.core.nns.NearestNeighborSearch(tensor)
            index.hybrid_index(radius)
            return np.asarray(index.hybrid_search(tensor, radius, self.limits[0])[0].numpy())

        def distances(table: Array) -> Array:
            return np.where(table < 0, radius, np.linalg.norm(points[table] - points[:, None], axis=2))

        # Ties may come in any order, so rows are compared by their distances.
        same = close_rows(distances(search()), distances(self.arrays["whole_table"].astype(np.int64)))
        require_agreement(f"Open3D's search of the {self.name}", same, 1)
        return search

    def dense_convolution(self, channels: int) -> Work:
        crop = torch.from_numpy(self.arrays["crop"])
        table, x, kernel, weights, ours = (
            torch.from_numpy(self.arrays[f"conv{channels}_{part}"])
            for part in ("table", "features", "kernel_points", "weights", "out")
        )
        table = torch.where(table < 0, len(crop), table).long()

        def convolve() -> torch.Tensor:
            return dense_layer.convolve(crop, crop, table, x, kernel, weights, 1.2 * self.cell)

        require_agreement(
            f"the dense convolution of the {self.name}", close_rows(convolve().numpy(), ours.numpy()), 1
        )
        return convolve

    def network(self, width: str) -> dense.Network:
        return dense.Network(self.scratch / f"{self.name}_{width}.safetensors", self.cell, self.limits)

    def dense_network(self, width: str) -> Work:
        network, crop = self.network(width), self.arrays["crop"]
        # A kd-tree breaks ties its own way, and NumPy averages in double, so a few neighbours differ.
        same = close_rows(network.forward(crop).numpy(), self.arrays[f"{width}_out"])
        require_agreement(f"the dense {width} network on the {self.name}", same, 0.99)
        return lambda: network.forward(crop)

    def dense_peak_bytes(self, width: str) -> int:
        """Measured as ours is. Call it in a fresh process."""

        def status_bytes(key: str) -> int:
            return 1024 * int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0])

        network, crop = self.network(width), self.arrays["crop"]
        network.forward(crop[:100])
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = status_bytes("VmRSS")
        network.forward(crop)
        return status_bytes("VmHWM") - before


def write_large_tile(village: Path, path: Path) -> None:
    scan = laspy.read(village)
    records = scan.points.array
    copies = [records.copy() for _ in range(9)]
    for i, copy in enumerate(copies):
        copy["X"] += i // 3 * (np.ptp(records["X"]) + 1)
        copy["Y"] += i % 3 * (np.ptp(records["Y"]) + 1)
    # laspy cannot read back its own description of the village's extra bytes, so each is described alone.
    header = laspy.LasHeader(point_format=scan.point_format.id, version=scan.header.version)
    header.scales, header.offsets = scan.header.scales, scan.header.offsets
    header.add_extra_dims(
        [laspy.ExtraBytesParams(f"byte{i}", "u1") for i in range(scan.point_format.num_extra_bytes)]
    )
    points = np.concatenate(copies).view(header.point_format.dtype())
    laspy.LasData(header, laspy.PackedPointRecord(points, header.point_format)).write(path)


def large_tile_job(program: Path, village: Path, scratch: Path, threads: int) -> dict[str, Work]:
    tile, labelled = scratch / "large.laz", scratch / "labelled.laz"
    write_large_tile(village, tile)

    def segment() -> None:
        command = [
            str(program),
            "segment",
            str(tile),
            "-o",
            str(labelled),
            "--device=cpu",
            f"--threads={threads}",
        ]
        subprocess.run(command, check=True, capture_output=True)

    segment()
    before, after = laspy.read(tile), laspy.read(labelled)
    scored = np.isin(before.classification, (2, 5, 6))
    require_agreement(
        "the large tile's own classes", (before.classification == after.classification)[scored], 0.9
    )
    after.classification = before.classification
    require_agreement("laspy's reading of the other fields", before.points.array == after.points.array, 1)
    return {
        "large/segment/ours": segment,
        "large/segment/laspy": lambda: laspy.read(tile).write(scratch / "copy.laz"),
    }


if __name__ == "__main__":
    print(Workload(Path(sys.argv[1]), sys.argv[2]).dense_peak_bytes(sys.argv[3]))
