"""Open3D-ML's settings and features. tests/networks compares its logits."""

import shutil
from pathlib import Path

import kpconv
import numpy as np
import pytest
from built import golden_file
from built import kpconv as program
from comparing import assert_close, golden

FOLDER = golden_file("networks/open3d")
CHECKPOINT = FOLDER / "checkpoint/ckpt_00007.pth"
YAML = (FOLDER / "kpconv.yml").read_text()


def load_with(text):
    Path("other.yml").write_bytes(text.encode())
    return kpconv.Model.load(CHECKPOINT, config="other.yml")


def test_the_features_are_those_that_open3d_fed():
    for name, codes in [("open3d", [0, 1, 2, 3]), ("open3d_reduced", [1, 2, 5])]:
        info = kpconv.Model.load(golden_file(f"networks/{name}")).info
        arrays = golden(f"networks/{name}/forward")[0]
        first = arrays["lengths"][0]
        points = arrays["points"][:first] + np.array([5, -3, 2])
        fields = dict(
            zip(["centered_x", "centered_y", "centered_z"], (points - points.mean(0)).T, strict=True)
        )
        fields |= dict(zip(["red", "green", "blue"], arrays["colors"][:first].T / 255, strict=True))
        columns = [fields.get(it.name, np.ones(first)) * it.scale + it.offset for it in info.features]
        assert_close(np.stack(columns, 1), arrays["features"][:first])
        assert [entry.code for entry in info.classes] == codes


def test_segment_centres_on_the_mean_of_the_cells():
    model = kpconv.Model.load(golden_file("networks/open3d_reduced"))
    random = np.random.default_rng(0)
    # One sphere, with most cells and far more points in one corner.
    cells = np.unique((random.random((900, 3)) ** 3 * [16, 16, 4]).astype(int), axis=0)
    centres = ((cells + random.uniform(0.3, 0.7, cells.shape)) * 0.08).astype(np.float32)
    raw = np.concatenate([centres, np.repeat(centres[-5:], 500, 0)])
    features = np.c_[np.ones(len(centres)), centres - centres.mean(0)].astype(np.float32)
    expected = np.array([1, 2, 5])[model.forward(centres, features, device="cpu").argmax(1)]
    assert len(set(expected)) > 1
    found = model.segment(raw + np.array([480, 96, 48]), device="cpu")
    assert (found[: len(centres)] == expected).mean() > 0.995


def test_the_settings_are_found_or_named():
    shutil.copytree(FOLDER / "checkpoint", "logs/checkpoint")
    shutil.copy(CHECKPOINT, "logs/checkpoint/ckpt_00010.pth")
    Path("logs/checkpoint/ckpt_00007.pth").write_text("older")
    assert "--config" in program("import", "logs", "-o", "a", status=1).stderr
    program("import", "logs", "--config", FOLDER / "kpconv.yml", "-o", "a")
    shutil.copy(FOLDER / "kpconv.yml", "logs/mine.yaml")
    program("import", "logs/checkpoint/ckpt_00010.pth", "-o", "b")
    assert Path("a").read_bytes() == Path("b").read_bytes()
    program("import", "logs", "-o", "logs/mine.yaml", "--overwrite", status=2)
    shutil.copy(FOLDER / "kpconv.yml", "logs/other.yml")
    assert "several YAML files" in program("import", "logs", "-o", "c", status=2).stderr


def test_yaml_as_editors_save_it():
    clean = load_with(YAML).info
    for text in [
        "\ufeff" + YAML.replace("\n", "\r\n"),
        "---\n" + YAML.rstrip(),
        YAML + "  in_radius: 1.5 # \u00e9\n",
    ]:
        assert load_with(text).info == clean
    assert load_with(YAML + "    recentering: [0, 1]\n").info.features[1].name == "sphere_z"


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("KPFCNN", "RandLANet", "model.name = RandLANet"),
        ("0.08", "0.04", "radius of about 0.2"),
        ("0.08", "fine", "first_subsampling_dl to fine"),
        ("normalize_points: False", "normalize_points: True", "normalize_points = true"),
        ("S3DIS", "Custom3D", "--features"),
        ("- simple", "- max_pool", "not supported: max_pool"),
        ("[0, 1, 2, 3]", "[0, 1, 2]", "3 classes"),
        ("[0, 1, 2, 3]", "[0, 1", "line "),
        ("[0, 1, 2, 3]", "&loop [*loop]", "nests more than"),
        ("[0, 1, 2, 3]", "[" * 5000, "other.yml"),
        ("  ckpt_path:", "  <<: {l_relu: 0.2}\n  ckpt_path:", "merges"),
    ],
    ids=lambda value: value[:20],
)
def test_other_settings_are_refused_by_name(old, new, says):
    with pytest.raises(kpconv.Error, match=says):
        load_with(YAML.replace(old, new))
