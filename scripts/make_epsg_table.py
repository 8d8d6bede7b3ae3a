"""Writes src/io/crs/epsg_table.inc from PROJ's database, so that the library needs no data files.

Run it after a change to pyproj's version in scripts/requirements/test.txt.
"""

import textwrap
from pathlib import Path

import pyproj
from pyproj.database import get_database_metadata, get_units_map, query_crs_info

TABLE = Path(__file__).resolve().parents[1] / "src/io/crs/epsg_table.inc"
# GeoTIFF's keys hold no higher code, and PROJ lists a few of its own there.
LAST_CODE = 32766


def describe(code: int) -> str:
    """The kind, the metres in a unit of x and y, and those in a unit of z. 0 stands for none."""
    crs = pyproj.CRS.from_epsg(code)
    kind = "geocentric" if crs.is_geocentric else "degrees" if crs.is_geographic else "lengths"
    across = up = 0.0
    for axis in crs.axis_info:
        if axis.direction in ("up", "down"):
            up = axis.unit_conversion_factor * (1 if axis.direction == "up" else -1)
        elif kind != "degrees":
            across = axis.unit_conversion_factor
    return f"{kind},{across!r},{up!r}"


def wrapped(entries: list[str]) -> str:
    return textwrap.fill(
        " ".join(f"{{{entry}}}," for entry in entries), 110, initial_indent="    ", subsequent_indent="    "
    )


def main() -> None:
    codes = sorted({int(info.code) for info in query_crs_info("EPSG", allow_deprecated=True)})
    systems: list[str] = []
    runs: list[list[int]] = []
    for code in (code for code in codes if code <= LAST_CODE):
        system = describe(code)
        if system not in systems:
            systems.append(system)
        if runs and runs[-1][1:] == [code - 1, systems.index(system)]:
            runs[-1][1] = code
        else:
            runs.append([code, code, systems.index(system)])
    lengths = sorted(
        (int(unit.code), unit.conv_factor) for unit in get_units_map("EPSG", "linear", True).values()
    )
    version = get_database_metadata("EPSG.VERSION")
    units = [f"{code},{metres!r}" for code, metres in lengths]
    TABLE.write_text(
        f"// Written by scripts/make_epsg_table.py from the EPSG dataset {version}, which IOGP owns.\n\n"
        f"constexpr System systems[] = {{\n{wrapped(systems)}\n}};\n\n"
        f"constexpr Run runs[] = {{\n{wrapped([','.join(map(str, run)) for run in runs])}\n}};\n\n"
        f"constexpr Length lengths_by_code[] = {{\n{wrapped(units)}\n}};\n"
    )


if __name__ == "__main__":
    main()
