"""Files of each format version, which every later release must open. Never change or regenerate them.

Each folder holds a generated cloud, the checkpoint of `training.txt`'s command on it, stopped part way, and
the model that the run ended with. `labelled.csv` is what that model gives the cloud.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from built import kpconv


@pytest.fixture(params=["format_1"], autouse=True)
def in_a_copy(request, tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / request.param, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def probabilities(path):
    return np.loadtxt(path, delimiter=",", skiprows=1)[:, 4:]


def difference_with(model):
    kpconv("segment", "cloud.csv", "-o", "out.csv", "--model", model, "--probabilities", "--device", "cpu")
    return np.abs(probabilities("out.csv") - probabilities("labelled.csv")).max()


def test_the_model_means_what_it_did():
    model = json.loads(kpconv("info", "final.safetensors", "--json").stdout)
    assert model["classes"] == [{"code": 2, "name": "ground"}, {"code": 6, "name": "building"}]
    assert [feature["name"] for feature in model["features"]] == ["1", "local_height"]
    assert (model["cell"], model["input_radius"], model["neighbor_limits"]) == (0.5, 5, [12, 14])
    assert difference_with("final.safetensors") < 1e-4


def test_the_checkpoint_resumes():
    assert difference_with("model.checkpoint") > 0.1
    done = kpconv(*Path("training.txt").read_text().split())
    assert "Resuming after step" in done.stderr
    assert Path("model.log.csv").read_text().splitlines()[1].startswith("1,")
    # Another processor rounds otherwise, and training widens that.
    assert difference_with("model.safetensors") < 0.05


def test_the_checkpoint_of_a_model_with_another_extension_resumes():
    shutil.copy("final.safetensors", "model.v2")
    call = Path("training.txt").read_text().replace("model.safetensors", "model.v2").split()
    assert "Resuming after step" in kpconv(*call).stderr
    assert Path("model.v2.log.csv").exists() and not Path("model.checkpoint").exists()
