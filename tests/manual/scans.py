"""Small files that stand for the reader's own."""

import os
from pathlib import Path

import laspy
import numpy as np
from built import kpconv


def write_scan(name, east=0):
    """Ground, a roof and some trees, with classes and colours, in the format of the name."""
    dice = np.random.default_rng(east)
    las = laspy.create(point_format=7, file_version="1.4")
    x, y, share = dice.uniform(0, 1, (3, 1500))
    las.classification = codes = np.select([x < 0.5, y < 0.5], [2, 6], 5)
    las.x, las.y, las.z = 15 * x + east, 15 * y, np.select([codes == 2, codes == 6], [0, 5], 8 * share)
    las.red = las.green = las.blue = 1000 * codes
    if Path(name).suffix in (".las", ".laz"):
        las.write(name)
    else:
        las.write("unconverted.las")
        kpconv("subsample", "unconverted.las", "-o", name, "--cell", "0.01")


def write_survey(folder):
    os.mkdir(folder)
    for east in (0, 15):
        write_scan(Path(folder, f"{east}.laz"), east)
