"""Reads clouds with none of the library's code, into arrays by lower-case name."""

import io
from pathlib import Path

import laspy
import numpy as np
import plyfile


def read_las(path):
    las = laspy.read(path)
    names = [*"xyz", *(name for name in las.point_format.dimension_names if name not in ("X", "Y", "Z"))]
    return {name.lower(): np.array(las[name]) for name in names}


def read_ply(path):
    vertices = plyfile.PlyData.read(path)["vertex"].data
    return {name.lower(): vertices[name] for name in vertices.dtype.names if vertices[name].dtype != object}


def decompress_lzf(data):
    stream, out = io.BytesIO(data), bytearray()
    while control := stream.read(1):
        length, high = divmod(control[0], 32)
        if length == 0:
            out += stream.read(high + 1)
            continue
        length += stream.read(1)[0] if length == 7 else 0
        distance = high * 256 + stream.read(1)[0] + 1
        for _ in range(length + 2):
            out.append(out[-distance])
    return bytes(out)


def read_pcd(path):
    stream = io.BytesIO(Path(path).read_bytes())
    header: dict[str, list[str]] = {}
    while "DATA" not in header:
        keyword, *header_words = stream.readline().decode().split()
        header[keyword] = header_words
    layout = zip(header["FIELDS"], header["TYPE"], header["SIZE"], header["COUNT"], strict=True)
    row = np.dtype([(name.lower(), f"<{kind.lower()}{size}", (int(n),)) for name, kind, size, n in layout])
    count = int(header["POINTS"][0])
    if header["DATA"] == ["ascii"]:
        rows = np.loadtxt(stream, row, ndmin=1)
    elif header["DATA"] == ["binary"]:
        rows = np.frombuffer(stream.read(), row, count)
    else:
        columns = io.BytesIO(decompress_lzf(stream.read(np.frombuffer(stream.read(8), "<u4")[0])))
        rows = np.empty(count, row)
        for name in row.names or ():
            rows[name] = np.frombuffer(columns.read(count * row[name].itemsize), row[name])
    fields = {name: rows[name][:, 0] for name in row.names or () if name != "_"}
    for packed in {"rgb", "rgba"} & set(fields):
        channels = fields.pop(packed).copy().view("u1").reshape(-1, 4).T
        fields |= dict(zip(["blue", "green", "red", "alpha"][: len(packed)], channels, strict=False))
    return fields


def read_csv(path):
    names, *lines = Path(path).read_text().lower().splitlines()
    values = np.array([line.split(",") for line in lines], float).reshape(-1, names.count(",") + 1)
    return dict(zip(names.replace('"', "").split(","), values.T, strict=True))


def read(path):
    readers = {".las": read_las, ".laz": read_las, ".ply": read_ply, ".pcd": read_pcd, ".csv": read_csv}
    return readers[Path(path).suffix](path)


def points_of(fields):
    return np.stack([fields[axis] for axis in "xyz"], axis=1).astype(float)
