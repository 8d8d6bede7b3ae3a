"""LAZ as other programs write and read it."""

import io
import struct
from pathlib import Path

import laspy
import lazrs
import numpy as np
import pytest
from built import BUILD, SMALL_MODEL, kpconv, run, shared
from clouds import info

ALL_CODES = ",".join(map(str, range(256)))


def rewritten(source, output):
    """The records of the output as lazrs reads them, chunk by chunk through the table."""
    kpconv("segment", source, "-o", output, "--model", SMALL_MODEL, "--device", "cpu", "--keep", ALL_CODES)
    return laspy.read(output, laz_backend=laspy.LazBackend.LazrsParallel).points.array.tobytes()


def noisy_cloud(point_format, count):
    cloud = laspy.create(point_format=point_format, file_version="1.4")
    cloud.add_extra_dim(laspy.ExtraBytesParams("echo", np.uint16))
    kind, random = cloud.points.array.dtype, np.random.default_rng(point_format)
    records = random.integers(0, 256, count * kind.itemsize, np.uint8).view(kind)
    cloud.points = laspy.PackedPointRecord(records, cloud.point_format)
    cloud.X, cloud.Y, cloud.Z = random.integers(0, 3000, (3, count))
    return cloud


@pytest.mark.parametrize("name, count", [("laz_version1.laz", 1065), ("laz_pf7_v4.laz", 1024)])
def test_the_oldest_and_newest_coders(name, count):
    source = shared(f"data/rare_formats/{name}")
    assert rewritten(source, "out.laz") == rewritten(source, "out.las")
    with laspy.open(source) as reader:
        bounds = [*reader.header.mins, *reader.header.maxs]
    points = laspy.read("out.laz").xyz
    assert len(points) == info(source)["points"] == count
    assert np.allclose([*points.min(0), *points.max(0)], bounds, rtol=0, atol=0.011)


@pytest.mark.parametrize("point_format", range(11))
def test_each_point_format_goes_from_lazrs_and_back(point_format):
    cloud = noisy_cloud(point_format, 2000)
    # lazrs and LASzip code a waveform after a change of channel differently.
    if point_format >= 9:
        cloud.scanner_channel[:] = 1
    cloud.write("in.laz")
    assert rewritten("in.laz", "out.laz") == cloud.points.array.tobytes()


@pytest.mark.parametrize("point_format, stated", [(1, 2**32 - 1), (6, 2**32 - 1), (6, 0)])
def test_chunks_of_many_sizes(point_format, stated):
    cloud = noisy_cloud(point_format, 30000)
    cloud.write("in.laz")
    usual = Path("in.laz").read_bytes()
    description = lazrs.LazVlr.new_for_compression(point_format, 2, use_variable_size_chunks=True)
    at = usual.index(b"laszip encoded") + 52
    start = usual[: struct.unpack_from("<I", usual, 96)[0]]
    stream = io.BytesIO()
    stream.write(start[: at + 12] + struct.pack("<I", stated) + start[at + 16 :])
    compressor = lazrs.LasZipCompressor(stream, description)
    cuts = np.unique(np.random.default_rng(0).integers(1, 20000, 700))
    for part in np.split(cloud.points.array, cuts):
        compressor.compress_many(part.tobytes())
        compressor.finish_current_chunk()
    compressor.done()
    Path("in.laz").write_bytes(stream.getvalue())
    assert rewritten("in.laz", "out.laz") == cloud.points.array.tobytes()


def test_lazrs_follows_our_table_of_many_chunks():
    cloud = laspy.create(point_format=0)
    widths = np.repeat(np.random.default_rng(0).integers(1, 1000, 45), 50000)
    cloud.X = np.random.default_rng(1).integers(0, widths)
    cloud.write("in.las")
    run(BUILD / "bin/relabel", "in.las", "out.laz")
    assert np.array_equal(laspy.read("out.laz", laz_backend=laspy.LazBackend.LazrsParallel).X, cloud.X)


@pytest.mark.parametrize("point_format", [1, 6, 7, 8, 10])
@pytest.mark.parametrize(
    "rules", [[], ["--map", "2+5+6=2"], ["--confidence"]], ids=["labels", "one class", "field"]
)
def test_new_classes_leave_every_other_byte(point_format, rules):
    """Over two chunks, with every channel and return, and bounds that one chunk breaks."""
    cloud = noisy_cloud(point_format, 100_010)
    cloud.classification[:50_000] = 3
    cloud.withheld[:] = False
    if point_format == 10:
        # Other decoders differ from LASzip on waveforms of several channels.
        cloud.scanner_channel[:] = 0
    cloud.X[-1] = 9000
    cloud.write("in.laz")
    with open("in.laz", "r+b") as file:
        file.seek(179)
        file.write(struct.pack("<d", 30))
    kpconv(
        "import", shared("models/als_small"), "-o", "model", "--classes=2,5,6", "--neighbor-limits=9,9,9,9,9"
    )
    for output in ("out.las", "out.laz"):
        kpconv(
            "segment", "in.laz", "-o", output, "--model", "model", "--relabel-all", "--skip", "none", *rules
        )
    plain, found = laspy.read("out.las"), laspy.read("out.laz")
    assert found.points.array.tobytes() == plain.points.array.tobytes()
    assert set(found.classification) <= {2, 5, 6}
    before = laspy.read("in.laz")
    before.classification = found.classification
    for name in before.points.array.dtype.names:
        assert found.points.array[name].tobytes() == before.points.array[name].tobytes(), name
