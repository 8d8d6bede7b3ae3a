"""The whole job, from a large LAZ file to another."""

import subprocess
from functools import cache
from pathlib import Path

import laspy
import numpy as np
from peers import Peer, Setup, Work, Workload, require_agreement
from report import Figures, Row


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


@cache
def large_tile(setup: Setup) -> Path:
    path = setup.scratch / "large.laz"
    write_large_tile(setup.data / "als/train/ign_village.laz", path)
    return path


def standard_job(w: Workload) -> Work:
    model = str(w.setup.scratch / "als_small.safetensors")
    settings = ["--neighbor-limits=25,37,47,44,33", "--classes=2,5,6"]
    folder = f"{w.setup.data}/../models/als_small"
    subprocess.run(
        [f"{w.setup.build}/bin/kpconv", "import", folder, "-o", model, *settings],
        check=True,
        capture_output=True,
    )
    return our_job(w, f"--model={model}")


def our_job(w: Workload, *options: str) -> Work:
    tile, labelled = large_tile(w.setup), w.setup.scratch / "labelled.laz"
    command = [f"{w.setup.build}/bin/kpconv", "segment", str(tile), "-o", str(labelled), "--device=cpu"]

    def segment() -> None:
        subprocess.run([*command, *options, f"--threads={w.setup.threads}"], check=True, capture_output=True)

    segment()
    before, after = laspy.read(tile), laspy.read(labelled)
    scored = np.isin(before.classification, (2, 5, 6))
    require_agreement(
        "the large tile's own classes", (before.classification == after.classification)[scored], 0.9
    )
    after.classification = before.classification
    require_agreement("laspy's reading of the other fields", before.points.array == after.points.array, 1)
    return segment


def laspy_copy(w: Workload) -> Work:
    tile = large_tile(w.setup)
    return lambda: laspy.read(tile).write(w.setup.scratch / "copy.laz")


PEERS: dict[str, Peer] = {
    "large/segment/ours": standard_job,
    "large/segment/bundled": our_job,
    "large/segment/laspy": laspy_copy,
}


def rows(figures: Figures) -> list[Row]:
    job = {"large tile": figures.time_ratio("large/segment/ours", "large/segment/laspy")}
    bundled = {"large tile": figures.time_ratio("large/segment/bundled", "large/segment/ours")}
    return [
        Row("segment, LAZ to LAZ", "time over laspy's to read and write", 4, True, job),
        Row("segment with the bundled model", "time over als_small's", 1.5, True, bundled),
    ]
