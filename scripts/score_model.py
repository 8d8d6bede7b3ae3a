"""Prints the scores in the bundled model's card. It needs laspy, and the scans in ../shared."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import laspy
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

VALIDATION = Path(__file__).resolve().parents[2] / "shared/data/als/validation"


def variants(path: Path) -> Iterator[tuple[str, Array, Array]]:
    scan = laspy.read(path)
    points, codes = np.array(scan.xyz), np.array(scan.classification)
    yield "as scanned", points, codes
    area = np.prod(np.ptp(points[:, :2], axis=0))
    for density in (4, 2):
        kept = np.random.default_rng(0).random(len(points)) < density * area / len(points)
        yield f"{density} points a m²", points[kept], codes[kept]
    yield (
        "on a slope of 30°",
        points + np.outer(points[:, 0] - points[0, 0], [0, 0, np.tan(np.pi / 6)]),
        codes,
    )


def scores(program: str, model: list[str], points: Array, codes: Array) -> list[float]:
    scan = laspy.create(point_format=6, file_version="1.4")
    scan.header.offsets, scan.header.scales = np.floor(points.min(0)), [0.001] * 3
    scan.xyz, scan.classification = points, codes
    with tempfile.TemporaryDirectory() as folder:
        truth, predicted = f"{folder}/truth.las", f"{folder}/predicted.las"
        scan.write(truth)
        subprocess.run([program, "segment", truth, "-o", predicted, *model], check=True, capture_output=True)
        result = json.loads(
            subprocess.check_output([program, "evaluate", truth, predicted, "--classes=2,3+4+5,6", "--json"])
        )
    return [*(entry["iou"] for entry in result["classes"]), result["mean_iou"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the kpconv program")
    parser.add_argument("--model", help="another model than the bundled one")
    options = parser.parse_args()
    model = ["--model", options.model] if options.model else []
    print("| Scan | | Ground | Vegetation | Building | Mean |\n|---|---|---:|---:|---:|---:|")
    for path in sorted(VALIDATION.glob("*.laz")):
        for name, points, codes in variants(path):
            cells = [f"{100 * iou:.1f}" for iou in scores(options.program, model, points, codes)]
            print(f"| `{path.name}` | {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
