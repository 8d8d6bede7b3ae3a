"""Each side does threaded work before and after the other is loaded."""

import os
import sys

import numpy as np
import pytest
from built import run, shared

WORK = {
    "kpconv": """
import kpconv
cloud = kpconv.Cloud.read(sys.argv[1])
np.save("labels.npy", kpconv.Model.load().segment(cloud, device="cpu"))
try:
    kpconv.Cloud.read("absent.laz")
except kpconv.FileAccessError:
    print("kpconv")
""",
    "torch": """
import torch
assert (torch.ones(500, 500) @ torch.ones(500, 500)).mean() == 500
try:
    torch.ones(2) @ torch.ones(3)
except RuntimeError:
    print("torch")
""",
    "tensorflow": """
import tensorflow as tf
assert tf.reduce_min(tf.ones([500, 500]) @ tf.ones([500, 500])) == 500
try:
    tf.ones([2, 2]) @ tf.ones([3, 3])
except tf.errors.InvalidArgumentError:
    print("tensorflow")
""",
    # Its search runs on a oneTBB of its own.
    "open3d": """
import open3d as o3d
points = o3d.core.Tensor(np.random.default_rng(0).random((5000, 3)))
search = o3d.core.nns.NearestNeighborSearch(points)
search.knn_index()
assert np.array_equal(search.knn_search(points, 1)[0].numpy()[:, 0], np.arange(5000))
try:
    points.reshape((7,))
except RuntimeError:
    print("open3d")
""",
}


@pytest.fixture(scope="module")
def target(wheel, tmp_path_factory):
    """The wheel alone, which leaves the frameworks' environments as they are."""
    folder = tmp_path_factory.mktemp("target")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, wheel)
    return folder


def labels_after(python, order, target, folder):
    script = "import sys, numpy as np" + "".join(WORK[name] for name in order)
    environment = {"PYTHONPATH": str(target), "KPCONV_LIBRARY": ""}
    done = run(python, "-c", script, shared("data/als/validation/house.laz"), cwd=folder, env=environment)
    assert done.stdout.split() == order
    return np.load(folder / "labels.npy")


@pytest.fixture(scope="module")
def labels_alone(target, tmp_path_factory):
    return labels_after(sys.executable, ["kpconv"], target, tmp_path_factory.mktemp("alone"))


def python_with(framework):
    probe = f"import importlib.util; exit(importlib.util.find_spec('{framework}') is None)"
    for python in os.environ["KPCONV_FRAMEWORK_PYTHONS"].split(":"):
        if run(python, "-c", probe, status=None).returncode == 0:
            return python
    pytest.fail(f"none of KPCONV_FRAMEWORK_PYTHONS has {framework}")


@pytest.mark.parametrize("first", ["kpconv", "framework"])
@pytest.mark.parametrize("framework", ["torch", "tensorflow", "open3d"])
def test_either_order(framework, first, target, labels_alone, tmp_path):
    order = ["kpconv", framework] if first == "kpconv" else [framework, "kpconv"]
    assert np.array_equal(labels_after(python_with(framework), order * 2, target, tmp_path), labels_alone)
