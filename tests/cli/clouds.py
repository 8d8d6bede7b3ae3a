"""Small clouds for the program to read."""

import json
from pathlib import Path

import laspy
import numpy as np
from built import kpconv

PATCH = [(x / 2, y / 2, 0) for x in range(10) for y in range(10)]


def write_ply(name, points=PATCH, labels=None):
    fields = ["double x", "double y", "double z"] + ([] if labels is None else ["float classification"])
    rows = points if labels is None else [(*p, label) for p, label in zip(points, labels, strict=True)]
    header = ["ply", "format ascii 1.0", f"element vertex {len(rows)}", *(f"property {f}" for f in fields)]
    Path(name).write_text("\n".join([*header, "end_header", *(" ".join(map(str, row)) for row in rows), ""]))
    return name


def write_las(name, points=PATCH):
    las = laspy.create(point_format=3, file_version="1.2")
    las.x, las.y, las.z = np.array(points, dtype=float).reshape(-1, 3).T
    las.write(name)
    return name


def labels_of(path):
    return np.array(laspy.read(path).classification)


def info(path, *flags):
    return json.loads(kpconv("info", path, "--json", *flags).stdout)


def evaluate(*arguments):
    return json.loads(kpconv("evaluate", *arguments, "--json").stdout)


def files():
    """Everything under the current folder, hidden files too."""
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refused(*arguments, status, says, **options):
    """Checks that the call fails with these words, and gives no result and changes no file."""
    before = files()
    done = kpconv(*arguments, status=status, **options)
    assert not done.stdout
    for part in says if isinstance(says, list) else [says]:
        assert part in done.stderr
    assert files() == before
