"""import, and training folders as models."""

import shutil
import struct
import zipfile
from pathlib import Path

import laspy
import numpy as np
import pytest
import safetensors.numpy
from built import BUNDLED_MODEL, golden_file, kpconv, shared
from clouds import info, labels_of, refused, write_las, write_ply


@pytest.fixture
def folder():
    return shared("models/als_small")


def imported(source, *options):
    kpconv("import", source, "-o", "m.safetensors", *options)
    return info("m.safetensors")


def test_a_folder_and_its_checkpoint_give_one_file(folder):
    options = ["--neighbor-limits", "25,37,47,44,33", "--classes", "2,5,6"]
    assert imported(folder, *options)["neighbor_limits"] == [25, 37, 47, 44, 33]
    from_folder = Path("m.safetensors").read_bytes()
    imported(folder / "checkpoints/current_chkp.tar", *options)
    assert Path("m.safetensors").read_bytes() == from_folder
    assert safetensors.numpy.load(from_folder)["encoder_blocks.0.KPConv.weights"].shape == (15, 1, 16)


def test_the_safetensors_package_reads_a_model():
    tensors = safetensors.numpy.load_file(BUNDLED_MODEL)
    assert sum(tensor.size for tensor in tensors.values()) == info(BUNDLED_MODEL)["weights"]


@pytest.mark.parametrize(
    ("classes", "names"),
    [
        ("2,3,5", ["ground", "low vegetation", "high vegetation"]),
        ("2=sol,5,6", ["sol", "vegetation", "building"]),
        ("1,2,3", ["", "", ""]),
        ("0,2,6", ["", "", ""]),
        ("4,5,6", ["", "", ""]),
    ],
)
def test_classes_get_las_names_only_if_they_are_las_codes(folder, classes, names):
    assert [entry["name"] for entry in imported(folder, "--classes", classes)["classes"]] == names


def test_new_codes_keep_the_names():
    assert imported(BUNDLED_MODEL, "--classes", "10,20,30,40,50,60,70,80,90,100")["classes"][1] == {
        "code": 20,
        "name": "ground",
    }


def test_features_with_scaling():
    features = imported(golden_file("networks/closest"), "--features", "1,r,z:2,intensity:0.5:-1")["features"]
    expected = [("1", 1, 0), ("red", 1, 0), ("z", 2, 0), ("intensity", 0.5, -1)]
    assert [(entry["name"], entry["scale"], entry["offset"]) for entry in features] == expected


def test_a_job_estimates_missing_limits_once_as_calibrate_does(folder, village):
    assert "--calibrate" in kpconv("import", folder, "-o", "bare.safetensors").stderr
    limits = imported(folder, "--calibrate", village)["neighbor_limits"]
    assert len(limits) == 5
    done = kpconv(
        "segment",
        write_ply("empty.ply", []),
        write_las("a.las"),
        village,
        "-o",
        "out",
        "--model",
        folder,
        "--join",
        "none",
    )
    assert done.stderr.count("estimated " + ",".join(map(str, limits))) == 1
    assert len(done.stderr.splitlines()) == 2
    kpconv("segment", village, "-o", "fixed.las", "--model", "m.safetensors")
    assert np.array_equal(labels_of("fixed.las"), labels_of("out/village.las"))


def test_options_that_do_not_fit_are_wrong_calls(folder):
    refused(
        "import", folder, "-o", "m", "--neighbor-limits", "25,37", status=2, says=["5 neighbour", "2 were"]
    )
    refused("import", folder, "-o", "m", "--classes", "2,5", status=2, says="3 class codes")
    refused("import", folder, "-o", "m", "--features", "1,z", status=2, says="1 input features")


@pytest.mark.parametrize("name", ["mixed", "kpconvd", "kpconvx"])
def test_the_family_labels_as_a_folder_and_as_a_model_file(name):
    source = golden_file("networks/" + name)
    random = np.random.default_rng(1)
    scan = laspy.create(point_format=2)
    scan.x, scan.y, scan.z = random.uniform(0, [[3], [3], [0.5]], (3, 2000))
    scan.red, scan.green, scan.blue = random.integers(0, 65536, (3, 2000))
    scan.write("a.las")
    imported(source, "--calibrate", "a.las")
    kpconv("segment", "a.las", "-o", "file.las", "--model", "m.safetensors")
    kpconv("segment", "a.las", "-o", "folder.las", "--model", source)
    assert np.array_equal(labels_of("file.las"), labels_of("folder.las"))
    assert labels_of("file.las").any()


def test_a_backbone_takes_its_settings_from_the_call():
    source = golden_file("networks/geotransformer_backbone/snapshot.pth.tar")
    refused("import", source, "-o", "m", status=2, says=["GeoTransformer", "--cell"])
    refused("import", source, "-o", "m", "--cell", "0.1", "--groups", "0", status=2, says="--groups")
    options = ["--cell", "0.1", "--groups", "2", "--neighbor-limits", "9,8,7,6"]
    refused("import", source, "-o", "m", *options, "--conv-radius", "4.25", status=2, says="kernel points")
    model = imported(source, *options)
    assert (model["task"], model["cell"], model["classes"]) == ("features", 0.1, [])
    assert model["outputs"] == ["decoder2", "decoder3", "encoder4_3"]
    assert {"name": "decoder3", "level": 2, "channels": 64} in model["layers"]
    refused(
        "segment", write_ply("a.ply"), "-o", "b.ply", "--model", "m.safetensors", status=1, says="backbone"
    )


def test_parameters_json_is_never_overwritten():
    shutil.copytree(golden_file("networks/kpconvd"), "f")
    refused("import", "f", "-o", "f/parameters.json", status=2, says="is the input")


def test_a_classifier_does_not_segment():
    model = golden_file("networks/classifier")
    refused("segment", write_ply("a.ply"), "-o", "b.ply", "--model", model, status=1, says="classifi")


@pytest.mark.parametrize("source", ["f", "f/checkpoints/current_chkp.tar"])
@pytest.mark.parametrize("output", ["f/parameters.txt", "f/checkpoints/current_chkp.tar"])
def test_a_training_folder_is_never_overwritten(source, output):
    shutil.copytree(golden_file("networks/closest"), "f")
    refused("import", source, "-o", output, status=2, says="is the input")
    refused("segment", write_ply("a.ply"), "--model", source, "-o", output, status=2, says="is the input")


def test_a_git_lfs_pointer_is_named(folder):
    shutil.copytree(folder, "copy", copy_function=shutil.copyfile)
    pointer = Path("copy/checkpoints/current_chkp.tar")
    pointer.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 6100000\n")
    for source in ("copy", pointer):
        refused("import", source, "-o", "m", status=1, says="git lfs pull")


def test_a_checkpoint_without_checksums_gives_the_same_model(folder):
    shutil.copytree(folder, "copy", copy_function=shutil.copyfile)
    checkpoint = Path("copy/checkpoints/current_chkp.tar")
    data = checkpoint.read_bytes()
    for entry in zipfile.ZipFile(checkpoint).infolist():
        data = data.replace(
            struct.pack("<2I", entry.CRC, entry.compress_size), struct.pack("<2I", 0, entry.compress_size)
        )
    checkpoint.write_bytes(data)
    assert {entry.CRC for entry in zipfile.ZipFile(checkpoint).infolist()} == {0}
    kpconv("import", "copy", "-o", "a")
    kpconv("import", folder, "-o", "b")
    assert Path("a").read_bytes() == Path("b").read_bytes()
