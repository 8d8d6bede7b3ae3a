"""Files that ask for far more than they hold, under a cap of 1 GB of memory and 20 s of the processor."""

import io
import json
import pickle
import resource
import struct
import zipfile
from pathlib import Path

import laspy
import pytest
from built import kpconv, skip
from clouds import files, refused, write_las

HUGE = 10**12


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def put(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def check_refused(*call, says):
    refused(*call, status=1, says=says, preexec_fn=cap)


def check_cloud_refused(name, says):
    # One command reads in batches, and the other all at once.
    check_refused("info", name, says=[name, *says])
    check_refused("subsample", name, "-o", "out.ply", "--cell", "1", says=[name, *says])


def patch(name, position, layout, *values):
    content = bytearray(Path(name).read_bytes())
    struct.pack_into(layout, content, position, *values)
    return put(name, bytes(content))


def ply(count, encoding="ascii", more=""):
    axes = "".join(f"property float {axis}\n" for axis in "xyz")
    return f"ply\nformat {encoding} 1.0\nelement vertex {count}\n{axes}{more}end_header\n".encode()


def pcd(count, encoding="binary", name="a", values=1):
    return (
        f"FIELDS x y z {name}\nSIZE 4 4 4 4\nCOUNT 1 1 1 {values}\nPOINTS {count}\nDATA {encoding}\n".encode()
    )


def lzf_of_zeros(repeats):
    """Unpacks to 16 + 264 * repeats bytes."""
    return b"\x0f" + bytes(16) + b"\xe0\xff\x00" * repeats


def compressed_pcd(size, data):
    return pcd(size // 16, "binary_compressed") + struct.pack("<II", len(data), size) + data


CLOUDS = {
    "points.ply": (lambda: ply(HUGE) + b"1 2 3\n", f"{HUGE} points, but it holds 1"),
    "binary.ply": (lambda: ply(HUGE, "binary_big_endian") + bytes(12), f"{HUGE} points, but it holds 1"),
    "list.ply": (
        lambda: ply(1, "binary_little_endian", "property list uint double a\n") + bytes(12) + b"\xff" * 9,
        "cut short",
    ),
    "wide.ply": (lambda: ply(0, more="property int a\n" * 5000), "more than 4096"),
    "header.ply": (lambda: ply(0, more="comment\n" * 200_000), "1048576 bytes"),
    "lines.ply": (lambda: ply(10**5, more="property double a\n" * 4000) + b"1\n" * 10**5, "too short"),
    "points.pcd": (lambda: pcd(HUGE) + bytes(16), f"{HUGE} points, but it holds 1"),
    "ascii.pcd": (lambda: pcd(HUGE, "ascii") + b"1 2 3 4\n", f"{HUGE} points, but it holds 1"),
    "wide.pcd": (lambda: pcd(0, values=HUGE), "more than 65536"),
    "names.pcd": (lambda: b"# .PCD\n" + pcd(0, name="a" * 500_000, values=65000), "over 256 bytes"),
    "stored.pcd": (lambda: pcd(1, "binary_compressed") + struct.pack("<II", 2**32 - 1, 16), "cut short"),
    "promise.pcd": (lambda: compressed_pcd(2**30, bytes(13 * 10**6)), "do not give"),
    "bomb.pcd": (lambda: compressed_pcd(16 + 264 * 2**22, lzf_of_zeros(2**22)), "out of memory"),
    "points.pts": (lambda: f"{HUGE}\n1 2 3\n", f"{HUGE} points, but it holds 1"),
    "wide.csv": (lambda: "1," * 5000, "more than 4096"),
    "cells.csv": (lambda: "1,2,3\n" * 2000 + "1,2,3" + "," * 40 * 10**6 + "4\n", "3 columns"),
    "scan.bin": (lambda: bytes(17), "not a multiple"),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_a_cloud(name):
    content, says = CLOUDS[name]
    check_cloud_refused(put(name, content()), [says])


def test_a_las_header():
    check_cloud_refused(patch(write_las("a.las"), 107, "<I", 2**32 - 1), ["4294967295 points", "holds 100"])
    check_cloud_refused(patch(write_las("a.las"), 100, "<I", 2**32 - 1), ["4294967295 variable-length"])
    check_cloud_refused(patch(write_las("a.las"), 96, "<I", 2**32 - 1), ["cut short"])


def test_a_laz_chunk():
    las = laspy.create(point_format=6)
    las.add_extra_dims([laspy.ExtraBytesParams(f"e{i}", "3f8") for i in range(50)])
    las.x = las.y = las.z = [1.0, 2.0]
    las.write("a.las")
    if kpconv("subsample", "a.las", "-o", "a.laz", "--cell", "0.1", status=None).returncode != 0:
        skip("this build has no LAZ")
    (start,) = struct.unpack_from("<I", Path("a.laz").read_bytes(), 96)
    check_cloud_refused(patch("a.laz", 247, "<Q", HUGE), [f"{HUGE} points", "hold 2"])
    # The chunk has its own count after its first record. With this one it would decode to 6 GB.
    patch(patch("a.laz", 247, "<Q", 5 * 10**6), start + 8 + las.point_format.size, "<I", 5 * 10**6)
    check_cloud_refused("a.laz", ["claims 5000000 points"])


def test_the_widest_cloud_is_converted_or_refused():
    put("wide.pcd", pcd(0, values=65533))
    kpconv("subsample", "wide.pcd", "-o", "out.pcd", "--cell", "1", preexec_fn=cap)
    assert len(json.loads(kpconv("info", "out.pcd", "--json", preexec_fn=cap).stdout)["fields"]) == 65533
    for output in ["out.ply", "out.csv"]:
        check_refused("subsample", "wide.pcd", "-o", output, "--cell", "1", says="at most 4096")


def safetensors(header, data=b""):
    text = header if isinstance(header, str) else json.dumps(header)
    return put("a.safetensors", struct.pack("<Q", len(text)) + text.encode() + data)


def model(nodes, shape=(1, 1), **settings):
    """A chain of nodes that ends in a linear layer, with one tensor. Each is an op and its other keys."""
    graph = [{"name": "0", "op": "input", "inputs": [], "tensors": {}}]
    for op, keys in [*nodes, LINEAR]:
        inputs = [graph[-1]["name"]] * (2 if op == "concat" else 1)
        graph.append({"name": str(len(graph)), "op": op, "inputs": inputs, "tensors": {}} | keys)
    description = {
        "graph": graph,
        "task": "segmentation",
        "cells": [0.25],
        "input_radius": 10,
        "neighbor_limits": [8],
        "features": [{"name": "1", "scale": 1, "offset": 0}],
        "classes": [{"code": code, "name": ""} for code in range(shape[0])],
    } | settings
    size = 4 * shape[0] * shape[1]
    metadata = {"kpconv.version": "1", "kpconv.model": json.dumps(description)}
    return safetensors(
        {"__metadata__": metadata, "w": {"dtype": "F32", "shape": shape, "data_offsets": [0, size]}},
        bytes(size),
    )


LINEAR = ("linear", {"tensors": {"weight": "w"}})
DOUBLING = ("concat", {})
ACTIVATION = ("leaky_relu", {"negative_slope": 0.5})
MODELS = {
    "header": (lambda: patch(safetensors("{}"), 0, "<Q", HUGE), f"claims {HUGE} bytes"),
    "tensor": (
        lambda: safetensors({"w": {"dtype": "F32", "shape": [HUGE], "data_offsets": [0, 4 * HUGE]}}),
        "cut short",
    ),
    "nesting": (lambda: safetensors('{"a":' + "[" * 16 * 10**6), "more than 64 deep"),
    "values": (lambda: safetensors('{"a":[' + "{}," * 5 * 10**6 + "{}]}"), "more than 2000000 values"),
    "nested graph": (
        lambda: safetensors({"__metadata__": {"kpconv.version": "1", "kpconv.model": "[" * 16 * 10**6}}),
        "more than 64 deep",
    ),
    "nodes": (lambda: model([ACTIVATION] * 10_000), "2 to 10000"),
    "channels": (lambda: model([DOUBLING] * 40), "at most 65536"),
    "wide nodes": (lambda: model([DOUBLING] * 16 + [ACTIVATION] * 9000, (1, 65536)), "in all"),
    "shared weights": (lambda: model([DOUBLING] * 9 + [LINEAR] * 9000, (512, 512)), "in all"),
    "neighbours": (lambda: model([], neighbor_limits=[2**30]), "1 to 4096"),
    "outputs": (lambda: model([ACTIVATION] * 9000, outputs=["9000"] * 10**6), "at most 10000"),
    "radius": (
        lambda: model([], input_radius=1e9, features=[{"name": "local_height", "scale": 1, "offset": 0}]),
        "input radius",
    ),
}


def segment_with(path):
    return "segment", "in.las", "-o", "out.las", "--device", "cpu", "--threads", "1", "--model", path


@pytest.mark.parametrize("name", MODELS)
def test_a_model(name):
    write, says = MODELS[name]
    write_las("in.las")
    check_refused(*segment_with(write()), says=says)


def test_a_model_within_the_limits_runs_or_lacks_memory():
    call = segment_with(model([DOUBLING] * 16, (1, 65536)))
    write_las("in.las", [(x, y, 0) for x in range(100) for y in range(100)])
    check_refused(*call, says="out of memory")
    write_las("in.las")
    kpconv(*call, preexec_fn=cap)


def zipped(entries, method=zipfile.ZIP_DEFLATED):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", method) as writer:
        for name, content in entries.items():
            writer.writestr(name, content)
    return archive.getvalue()


def text(value):
    return b"X" + struct.pack("<I", len(value)) + value.encode()


def tensor(size=1, key="0"):
    storage = b"(" + text("storage") + b"ctorch\nFloatStorage\n" + text(key) + text("cpu") + b"K\x01tQ"
    shape = b"\x8a\x08" + struct.pack("<q", size) + b"\x85K\x00\x85"
    return b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + b"K\x00" + shape + b"tR"


def checkpoint(value, beside=b"N", **entries):
    """One value among the model's tensors, and one beside them."""
    saved = b"\x80\x02}(" + text("epoch") + beside + text("model") + b"}(" + text("t") + value + b"uu."
    return zipped({"a/data.pkl": saved, "a/data/0": bytes(4)} | entries)


def with_unpacked_size(archive, size):
    at = archive.index(b"PK\x01\x02") + 24
    return archive[:at] + struct.pack("<I", size) + archive[at + 4 :]


CHECKPOINTS = {
    "bomb": (lambda: zipped({"a/data.pkl": bytes(50 * 10**6)}), "far more data"),
    "larger entry": (lambda: with_unpacked_size(checkpoint(tensor()), 2**32 - 2), "far more data"),
    "smaller entry": (lambda: with_unpacked_size(zipped({"a/data.pkl": bytes(10**7)}), 10), "damaged"),
    "method": (lambda: zipped({"a/data.pkl": b"."}, zipfile.ZIP_BZIP2), "only deflate"),
    "stride": (lambda: checkpoint(tensor(HUGE)), "far more data"),
    "key": (lambda: checkpoint(tensor(key="0" * 60_000)), "refers to a storage"),
    "tensors": (lambda: checkpoint(tensor() + b"22" * 100_000), "more than 100000 tensors"),
    "text": (lambda: checkpoint(b"\x8d" + struct.pack("<Q", HUGE)), "cut short"),
    "steps": (lambda: checkpoint(b"N" + b"\x94" * 5 * 10**6), "4000000 steps"),
    "values": (lambda: checkpoint(b"]" * 3 * 10**6), "1000000 values"),
    "globals": (lambda: checkpoint(text("a" * 999) + b"q\x00" + b"h\x002\x93" * 1_300_000), "1000000 values"),
}


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint(name):
    content, says = CHECKPOINTS[name]
    check_refused("import", put("a.tar", content()), "-o", "out", says=["a.tar", says])


PARAMETERS = """dataset_task = cloud_segmentation
in_points_dim = 3
in_features_dim = 1
in_radius = 2
first_subsampling_dl = 0.1
conv_radius = 2.5
KP_extent = 1.2
KP_influence = linear
aggregation_mode = sum
architecture ="""


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("parameters.txt", PARAMETERS + " resnetb" * 500_000, "more than 10000 nodes"),
        ("parameters.txt", PARAMETERS + " unary" * 10**6, "settings may have 4194304"),
        ("parameters.json", "[" * 4 * 10**6, "more than 64 deep"),
    ],
    ids=["blocks", "size", "nesting"],
)
def test_a_training_folder(name, content, says):
    put("run/checkpoints/current_chkp.tar", checkpoint(tensor()))
    put(f"run/{name}", content)
    check_refused("import", "run", "-o", "out", says=says)


def call_of(module, function, *arguments):
    return f"c{module}\n{function}\n(".encode() + b"".join(map(text, arguments)) + b"tR"


@pytest.mark.parametrize(
    "call",
    [
        call_of("os", "system", "echo > ran"),
        call_of("builtins", "eval", "open('ran', 'w').close()"),
        call_of("os", "mkdir", "ran"),
        call_of("builtins", "open", "ran", "w") + b"0N",
    ],
    ids=["system", "eval", "mkdir", "open"],
)
def test_a_hostile_checkpoint_runs_no_code(call):
    check_refused("import", put("a.tar", checkpoint(call)), "-o", "out", says="'t' is not a plain tensor")
    # Beside the tensors it is passed over, and reading goes on to the next step.
    check_refused("import", put("a.tar", checkpoint(tensor(), call)), "-o", "out", says="no parameters.txt")
    assert "ran" not in files()
    pickle.loads(call + b".")
    assert "ran" in files(), "Python's own reader should have run it"


def test_a_hostile_checkpoint_touches_no_other_file():
    Path("deep/inside").mkdir(parents=True)
    outside = str(Path(put("outside", bytes(4))).resolve())
    escapes = {"../x": b"1", "a/../../x": b"1", outside: b"1"}
    put("deep/inside/entries.tar", checkpoint(tensor(), **escapes))
    put("deep/inside/key.tar", checkpoint(tensor(key="../../../../outside")))
    for name, says in [("entries.tar", "no parameters.txt"), ("key.tar", "has no entry")]:
        refused("import", name, "-o", "out", status=1, says=says, cwd="deep/inside")
