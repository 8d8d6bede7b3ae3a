"""Prints the scores on the bundled model's page. `scripts/score-model` installs what it needs, and runs it.

No program sees the truth: each gets a copy of the scan whose classes are all 0.
"""

import argparse
import copy
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import laspy
import numpy as np
import scenes
from scenes import Array
from scipy.interpolate import LinearNDInterpolator

ROOT = Path(__file__).resolve().parents[1]
VALIDATION = ROOT.parent / "shared/data/als/validation"
MAIN_CLASSES = ([2], [3, 4, 5], [6])
WITH_MAIN_CLASSES = ["house", "ign_buildings", "ign_sparse_0300_6802", "catedral"]
WITH_GROUND = ["isprs_11", "isprs_23", "isprs_53", *WITH_MAIN_CLASSES]
# For each class, the scans whose truth tells it apart. Elsewhere, 1 is trees or undecided.
JUDGES = {
    1: ["house", "ign_buildings", "ign_sparse_0300_6802"],
    2: WITH_GROUND,
    3: WITH_MAIN_CLASSES[1:3],
    4: WITH_MAIN_CLASSES[1:3],
    5: WITH_MAIN_CLASSES[1:3],
    6: WITH_MAIN_CLASSES,
    7: WITH_MAIN_CLASSES,
    9: ["lake", "topography", "ahn4_wires_2", *WITH_MAIN_CLASSES],
    14: ["ahn4_wires_2", "lake", "topography", *WITH_MAIN_CLASSES],
    17: [*WITH_MAIN_CLASSES, "ahn4_wires_2", "lake", "topography"],
}

Command = Callable[[str, str], list[str]]


@cache
def scan(name: str) -> laspy.LasData:
    return laspy.read(VALIDATION / f"{name}.laz")


def truth(cloud: laspy.LasData) -> Array:
    return np.array(cloud.classification)


def label(command: Command, cloud: laspy.LasData) -> Array:
    raw = laspy.LasData(copy.deepcopy(cloud.header), cloud.points.copy())
    raw.classification = np.zeros(len(raw), np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        raw.write(f"{folder}/raw.las")
        done = subprocess.run(
            command(f"{folder}/raw.las", f"{folder}/out.las"), capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            sys.exit(done.stderr)
        return truth(laspy.read(f"{folder}/out.las"))


@cache
def labels_of(command: Command, name: str) -> Array:
    return label(command, scan(name))


def iou(true: Array, found: Array) -> float:
    return float(100 * np.sum(true & found) / np.sum(true | found))


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |", flush=True)


def variants(cloud: laspy.LasData) -> Iterator[tuple[str, laspy.LasData]]:
    def part(kept: Array) -> laspy.LasData:
        return laspy.LasData(copy.deepcopy(cloud.header), cloud.points[kept].copy())

    everything = np.ones(len(cloud), bool)
    bare = part(everything)
    for field in ("intensity", "return_number", "number_of_returns", "point_source_id"):
        bare[field] = np.zeros(len(bare), np.uint8)
    yield "coordinates alone", bare
    density = len(cloud) / np.prod(np.ptp(cloud.xyz[:, :2], axis=0))
    if density < 10:
        return
    for wanted in (2, 0.5):
        yield f"{wanted} points a m²", part(np.random.default_rng(0).random(len(cloud)) < wanted / density)
    steep = part(everything)
    steep.z = steep.z + (steep.xyz[:, 0] - steep.xyz[0, 0]) * np.tan(np.pi / 6)
    yield "on a slope of 30°", steep


def print_main_classes(command: Command) -> None:
    def row(name: str, variant: str, true: Array, found: Array) -> list[str]:
        scored = np.isin(true, np.concatenate(MAIN_CLASSES))
        ious = [iou(np.isin(true[scored], codes), np.isin(found[scored], codes)) for codes in MAIN_CLASSES]
        return [f"`{name}`", variant, *(f"{value:.1f}" for value in [*ious, np.mean(ious)])]

    rows = []
    for name in WITH_MAIN_CLASSES:
        rows.append(row(name, "as scanned", truth(scan(name)), labels_of(command, name)))
        rows += [
            row(name, variant, truth(cloud), label(command, cloud)) for variant, cloud in variants(scan(name))
        ]
    print_table(
        "IoU over the points of codes 2 to 6", ["Scan", "", "Ground", "Vegetation", "Building", "Mean"], rows
    )


def terrain_model(points: Array, ground: Array) -> Array:
    """Linear in the Delaunay triangles of the ground, on a 1 m grid over all the points."""
    local = points - points.min(0)
    east, north = (np.arange(0.5, side) for side in local.max(0)[:2])
    heights: Array = LinearNDInterpolator(local[ground, :2], local[ground, 2])(*np.meshgrid(east, north))
    return heights


def print_ground(command: Command, pdal: str) -> None:
    def smrf(raw: str, out: str) -> list[str]:
        return [pdal, "translate", raw, out, "smrf"]

    scores = []
    for name in WITH_GROUND:
        points, true = np.array(scan(name).xyz), truth(scan(name)) == 2
        model = terrain_model(points, true)
        found = [labels_of(program, name) == 2 for program in (command, smrf)]
        gaps = [np.sqrt(np.nanmean((terrain_model(points, ground) - model) ** 2)) for ground in found]
        scores.append([*(iou(true, ground) for ground in found), *gaps])
    rows = [
        [name, f"{ours:.1f}", f"{theirs:.1f}", f"{our_gap:.2f}", f"{their_gap:.2f}"]
        for name, (ours, theirs, our_gap, their_gap) in zip(
            [*(f"`{name}`" for name in WITH_GROUND), "Mean"],
            [*scores, np.mean(scores, 0).tolist()],
            strict=True,
        )
    ]
    print_table("Ground", ["Scan", "IoU", "SMRF's", "RMS gap, m", "SMRF's"], rows)


def print_classes(command: Command) -> None:
    rows = []
    for code, names in JUDGES.items():
        counts: Counter[str] = Counter()
        for name in names:
            true, found = truth(scan(name)), labels_of(command, name)
            decided = (true != 1) | (name != "lake")
            counts.update(
                true=int(np.sum(true == code)),
                found=int(np.sum(decided & (found == code))),
                both=int(np.sum((true == code) & (found == code))),
            )
        shares = [
            f"{100 * counts['both'] / counts[of]:.1f}" if counts[of] else "" for of in ("found", "true")
        ]
        rows.append([str(code), str(counts["true"]), str(counts["found"]), *shares])
    print_table("Each class", ["Code", "True", "Found", "Precision", "Recall"], rows)
    for name, code in (("ahn4_wires_2", 14), ("lake", 9)):
        true, found = truth(scan(name)), labels_of(command, name)
        print(f"\nIoU of code {code} on `{name}`: {iou(true == code, found == code):.1f}")


def print_scenes(command: Command, seeds: int) -> None:
    rows = []
    for make in scenes.SCENES:
        results = {
            name: scene.shortfalls(label(command, scene.as_las()))
            for name, scene in scenes.variants(make, seeds)
        }
        wrong = [f"{name}: {result}" for name, result in results.items() if result]
        rows.append([make.__name__, f"{len(results) - len(wrong)} of {len(results)}", "; ".join(wrong)])
    print_table(
        "Scenes: as they are, turned, and thinned to 2 points a m²", ["Scene", "Right", "Shortfalls"], rows
    )


def main() -> None:
    tables = ["main", "ground", "classes", "scenes"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the kpconv program")
    parser.add_argument("--model", help="another model than the bundled one")
    parser.add_argument(
        "--pdal", default=shutil.which("pdal") or ROOT / "build/pdal/bin/pdal", help="PDAL's program"
    )
    parser.add_argument("--seeds", type=int, default=3, help="of each scene")
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    options = parser.parse_args()
    if "ground" in options.only and not shutil.which(options.pdal):
        parser.error("the ground is scored beside PDAL's; name it with --pdal, or run scripts/score-model")

    def segment(raw: str, out: str) -> list[str]:
        return [
            options.program,
            "segment",
            raw,
            "-o",
            out,
            *(["--model", options.model] if options.model else []),
        ]

    if "main" in options.only:
        print_main_classes(segment)
    if "ground" in options.only:
        print_ground(segment, str(options.pdal))
    if "classes" in options.only:
        print_classes(segment)
    if "scenes" in options.only:
        print_scenes(segment, options.seeds)


if __name__ == "__main__":
    main()
