"""The whole job, from LAZ to LAZ."""

import resource
import subprocess
import time
from functools import cache
from pathlib import Path

import laspy
import numpy as np
from peers import Peer, Setup, Work, Workload, output_of, require_agreement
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


def job(setup: Setup, source: Path, output: Path, *options: str) -> Work:
    command = [
        f"{setup.build}/bin/kpconv",
        "segment",
        str(source),
        "-o",
        str(output),
        "--device=cpu",
        "--restart",
    ]

    def cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def segment() -> dict[str, float]:
        start, cpu = time.perf_counter(), cpu_seconds()
        subprocess.run([*command, *options, f"--threads={setup.threads}"], check=True, capture_output=True)
        seconds, cpu = time.perf_counter() - start, cpu_seconds() - cpu
        # While one thread works, the others' cores are idle.
        alone = (setup.threads * seconds - cpu) / max(setup.threads - 1, 1)
        return {"milliseconds": 1000 * seconds, "serial_percent": 100 * alone / cpu}

    return segment


def checked_job(setup: Setup, tile: Path, *options: str) -> Work:
    labelled = setup.scratch / "labelled.laz"
    segment = job(setup, tile, labelled, *options)
    segment()
    before, after = laspy.read(tile), laspy.read(labelled)
    scored = np.isin(before.classification, (2, 5, 6))
    found = np.where(np.isin(after.classification, (3, 4)), 5, after.classification)
    require_agreement("the tile's own classes", (before.classification == found)[scored], 0.9)
    after.classification = before.classification
    require_agreement("laspy's reading of the other fields", before.points.array == after.points.array, 1)
    return segment


def standard_job(w: Workload) -> Work:
    model = str(w.setup.scratch / "als_small.safetensors")
    settings = ["--neighbor-limits=25,37,47,44,33", "--classes=2,5,6"]
    output_of(
        [
            f"{w.setup.build}/bin/kpconv",
            "import",
            f"{w.setup.data}/../models/als_small",
            "-o",
            model,
            *settings,
        ]
    )
    return checked_job(w.setup, large_tile(w.setup), f"--model={model}")


def many_files(w: Workload) -> Work:
    """The large tile in a hundred files, which must get the same labels."""
    scan, folder = laspy.read(large_tile(w.setup)), w.setup.scratch / "hundred"
    folder.mkdir(exist_ok=True)
    places = (10 * (scan.xyz - scan.header.mins) / (scan.header.maxs - scan.header.mins + 1)).astype(int) @ [
        10,
        1,
        0,
    ]
    for place in range(100):
        scan[places == place].write(folder / f"{place:02}.laz")
    segment = job(w.setup, folder, folder / "labelled")
    segment()
    job(w.setup, large_tile(w.setup), w.setup.scratch / "labelled.laz")()
    whole = np.array(laspy.read(w.setup.scratch / "labelled.laz").classification)
    parts = [laspy.read(folder / f"labelled/{place:02}.laz").classification for place in range(100)]
    require_agreement(
        "the hundred files", np.concatenate(parts) == whole[places.argsort(kind="stable")], 0.9999
    )
    return segment


def laspy_copy(w: Workload) -> Work:
    tile = large_tile(w.setup)
    return lambda: laspy.read(tile).write(w.setup.scratch / "copy.laz")


def smrf(w: Workload) -> Work:
    tile, output = large_tile(w.setup), w.setup.scratch / "smrf.laz"

    def translate() -> None:
        subprocess.run(["pdal", "translate", tile, output, "smrf"], check=True, capture_output=True)

    translate()
    same = np.equal(*(np.array(laspy.read(path).classification) == 2 for path in (tile, output)))
    require_agreement("SMRF's ground", same, 0.8)
    return translate


PEERS: dict[str, Peer] = {
    "large/segment/ours": lambda w: checked_job(w.setup, large_tile(w.setup)),
    "large/segment/als_small": standard_job,
    "large/segment/laspy": laspy_copy,
    "large/segment/smrf": smrf,
    "large/hundred/ours": many_files,
    "large/house/ours": lambda w: checked_job(w.setup, w.setup.data / "als/validation/house.laz"),
}
# The points of the house over those of the large tile.
HOUSE_SHARE = 57_084 / 4_774_824


def rows(figures: Figures) -> list[Row]:
    def row(work: str, ratio: str, target: float | None, value: float) -> Row:
        return Row(work, ratio, target, not ratio.startswith("speed-up"), {"bundled model": round(value, 2)})

    large, ours, laspy_time = "segment, LAZ to LAZ", "large/segment/ours", "large/segment/laspy"
    allowed = 1.3 * HOUSE_SHARE * figures.milliseconds.get(ours, np.nan) + 50
    house = figures.milliseconds.get("large/house/ours", np.nan)
    serial = "serial part, % of the work"
    return [
        row(large, "time over laspy's to read and write", 2.5, figures.time_ratio(ours, laspy_time)),
        row(large, "speed-up over PDAL's SMRF", 1, figures.time_ratio("large/segment/smrf", ours)),
        row(large, "time over als_small's", None, figures.time_ratio(ours, "large/segment/als_small")),
        row(large, serial, 3, figures.serial_percent.get(ours, np.nan)),
        row(
            "The same in a hundred files", serial, 3, figures.serial_percent.get("large/hundred/ours", np.nan)
        ),
        row("house.laz, from start to exit", "time over 1.3 times its share and 50 ms", 1, house / allowed),
    ]
