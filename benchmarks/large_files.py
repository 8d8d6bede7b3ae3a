"""The time and memory of `kpconv segment` on files of 5 and 50 million points. It needs 6 GB of disk."""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import laspy
import numpy as np
from peers import require_agreement
from report import table

SIZES = (5_000_000, 50_000_000)
SCANS = {"village": "ign_village.laz", "dense": "ign_crop_1.laz"}
CHUNK = 2_000_000


def write_copies(source: Path, path: Path, total: int) -> None:
    """Lays copies of a scan side by side in a square, and writes their points in a random order."""
    scan = laspy.read(source)
    points, codes = np.array(scan.xyz), np.array(scan.classification)
    across, step = math.ceil(math.sqrt(total / len(points))), np.ptp(points, axis=0) * [1, 1, 0]
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales, header.offsets = scan.header.scales, np.floor(points.min(0))
    with laspy.open(path, "w", header=header) as writer:
        for numbers in np.array_split(np.random.default_rng(0).permutation(total), total // CHUNK):
            copy, row = np.divmod(numbers, len(points))
            records = laspy.ScaleAwarePointRecord.zeros(len(numbers), header=header)
            records.x, records.y, records.z = (
                points[row] + np.c_[copy % across, copy // across, copy] * step
            ).T
            records.classification = codes[row]
            writer.write_points(records)


def check(source: Path, labelled: Path) -> None:
    with laspy.open(source) as before, laspy.open(labelled) as after:
        for given, found in zip(before.chunk_iterator(CHUNK), after.chunk_iterator(CHUNK), strict=True):
            scored = np.isin(given.classification, (2, 5, 6))
            require_agreement(
                "the scan's own classes", (given.classification == found.classification)[scored], 0.9
            )
            require_agreement("the order of the points", given.X == found.X, 1)


def measure(command: list[str]) -> tuple[float, float, float]:
    """Seconds, seconds of CPU time, and the peak of resident megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(command)} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds als/")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    parser.add_argument("--model", help="a model other than the bundled one")
    options = parser.parse_args()
    rows = []
    # A child's peak starts from its parent's, so the large arrays stay in another process.
    with tempfile.TemporaryDirectory(dir=options.build) as folder, ProcessPoolExecutor(1) as apart:
        source, labelled = Path(folder, "in.las"), Path(folder, "out.las")
        command = [f"{options.build}/bin/kpconv", "segment", str(source), "-o", str(labelled), "--device=cpu"]
        if options.model:
            command.append(f"--model={options.model}")
        for name, scan in SCANS.items():
            if options.only not in name:
                continue
            figures = []
            for total in SIZES:
                apart.submit(write_copies, options.data / "als/train" / scan, source, total).result()
                figures.append(measure([*command, f"--threads={options.threads}"]))
                apart.submit(check, source, labelled).result()
                labelled.unlink()
            (small, small_cpu, small_peak), (large, large_cpu, large_peak) = figures
            times = [small, large, large / small, large_cpu / small_cpu]
            rows.append(
                [name, *(f"{value:.1f}" for value in times), f"{small_peak:.0f}", f"{large_peak:.0f}"]
            )
    header = [
        "Scan",
        "5 M, s",
        "50 M, s",
        "Ratio (target 11)",
        "Of CPU time",
        "5 M, MB",
        "50 M, MB (target 1,000)",
    ]
    print(table(header, rows))


if __name__ == "__main__":
    main()
