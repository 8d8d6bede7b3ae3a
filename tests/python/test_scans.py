"""Labelling scan after scan."""

from types import SimpleNamespace

import kpconv
import numpy as np
import pytest
from built import golden_file
from comparing import golden, normal
from kpconv import _scan


@pytest.fixture(scope="module")
def model():
    given, _ = golden("networks/rigid/forward")
    features = ["intensity"] * given["features"].shape[1]
    return kpconv.Model.load(golden_file("networks/rigid"), given["neighbor_limits"], features=features)


def test_a_strided_scan_gets_the_labels_of_the_operators(model):
    scan = np.float32(normal(500, 8) * 4 * model.info.cell)
    scan[:, 4] = 5 * np.sin(scan[:, 0] / model.info.cell)
    features = scan[:, [4] * len(model.info.features)]
    cells = kpconv.grid_subsample(scan[:, :3], model.info.cell, features=features)
    codes = np.array([each.code for each in model.info.classes])
    expected = codes[model.forward(cells.points, cells.features, device="cpu").argmax(1)][cells.inverse]
    assert len(set(expected)) > 1

    labeller = kpconv.ScanLabeller(model, 500, ["x", "y", "z", "", "intensity"], device="cpu")
    assert not labeller.is_recorded
    np.testing.assert_array_equal(labeller.label(scan[:, :5]), expected)
    out = np.full((500, 2), 99, np.int32)
    labeller.label(scan[:, :5], out[:, 0])
    labeller.check()
    np.testing.assert_array_equal(out, np.c_[expected, [99] * 500])
    assert labeller.label(scan[:0, :5]).shape == (0,)


def test_wrong_arguments(model):
    labeller, scan = kpconv.ScanLabeller(model, 10, device="cpu"), np.zeros((10, 4), np.float32)
    with pytest.raises(ValueError, match="11 points, but max_points is 10"):
        labeller.label(np.zeros((11, 4), np.float32))
    with pytest.raises(TypeError, match="float32"):
        labeller.label(np.zeros((10, 4)))
    for out in (np.zeros(10, np.int64), np.zeros(10, np.int32)[::-1], [0] * 10):
        with pytest.raises(TypeError, match="writable int32 vector"):
            labeller.label(scan, out)
    with pytest.raises(kpconv.ModelMismatchError, match="only segment"):
        kpconv.ScanLabeller(kpconv.Model.load(), 10, device="cpu")
    with pytest.warns(kpconv.KPConvWarning, match="runs 'fast'"):
        kpconv.ScanLabeller(model, 10, device="cpu", precision="half")


def cuda_array(shape, strides, typestr="<f4"):
    interface = {"shape": shape, "strides": strides, "typestr": typestr, "data": (4096, False)}
    return SimpleNamespace(__cuda_array_interface__=interface)


def test_cuda_arrays_are_read_in_place(model):
    for shape, strides, expected in [
        ((7, 4), None, (7, 4, 4)),
        ((7, 4), (32, 4), (7, 4, 8)),
        ((7,), (8,), (7, 1, 2)),
    ]:
        matrix = _scan._on_device(cuda_array(shape, strides), "scan", "float32")
        assert (matrix.data, (matrix.rows, matrix.cols, matrix.stride)) == (4096, expected)
    labeller = kpconv.ScanLabeller(model, 10, device="cpu")
    with pytest.raises(ValueError, match="adjacent"):
        labeller.label(cuda_array((7, 4), (4, 28)))
    with pytest.raises(TypeError, match="float32"):
        labeller.label(cuda_array((7, 4), None, "<f2"))
    with pytest.raises(ValueError, match="runs on cpu"):
        labeller.label(cuda_array((7, 4), None))


def test_a_cuda_array_must_be_on_the_labellers_gpu_and_stream():
    array = cuda_array((7, 4), None)
    array.device = SimpleNamespace(id=1)
    for device in ("opencl:1", "cuda:0"):
        with pytest.raises(ValueError, match=f"runs on {device}"):
            _scan._check_place(array, "scan", device, None)
    for used, own in [(None, 7), (1, None), (1, 0), (7, 7)]:
        array.__cuda_array_interface__["stream"] = used
        _scan._check_place(array, "scan", "cuda:1", own)
    for own in (None, 8):
        with pytest.raises(ValueError, match="cuda_stream"):
            _scan._check_place(array, "scan", "cuda:1", own)
