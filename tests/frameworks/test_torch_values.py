"""kpconv.torch's functions: values, gradients, layouts and errors."""

import sys

import kpconv
import kpconv.torch as kp
import numpy as np
import pytest
import torch
from built import run
from golden import RIGID, assert_close, assert_equal, load, on_x, padded_with_minus_one
from kpconv.torch._space import TensorSpace
from search_cases import NEAREST, RADIUS
from torch import tensor


def line(*positions):
    return tensor(on_x(*positions))


def column(*values):
    return tensor(values, dtype=torch.float32)[:, None]


def scene(channels=8):
    points = torch.rand(200, 3)
    queries = points[::3].contiguous()
    return queries, points, kp.radius_search(queries, points, 0.3, 20), torch.randn(200, channels)


@pytest.mark.parametrize("name", RIGID)
def test_rigid_worked_examples(name, device):
    t, meta = load(f"ops/{name}", tensor)
    learned = {key: t[key].requires_grad_() for key in ("features", "weights", "bias") if key in t}
    y = kp.convolve(
        t["queries"],
        t["supports"],
        t["neighbors"],
        kernel_points=t["kernel_points"],
        extent=float(meta["extent"]),
        influence=meta["influence"],
        aggregation=meta["aggregation"],
        count_normalized="count_normalized" in meta,
        **learned,
    )
    assert y.device.type == device
    assert_close(y, t["out"])
    y.backward(t["grad_output"])
    for key, value in learned.items():
        assert_close(value.grad, t[f"out_grad_{key}"])


def test_subsampling_worked_example(device):
    t, meta = load("ops/grid_subsample", tensor)
    sub = kp.grid_subsample(
        t["points"], float(meta["cell"]), t["lengths"], t["features"].requires_grad_(), t["labels"]
    )
    assert_close(sub.points, t["out_points"])
    assert_close(sub.features, t["out_features"])
    assert_equal(sub.lengths, t["out_lengths"])
    assert_equal(sub.labels, t["out_labels"])
    assert sub.lengths.is_cpu
    sub.features.sum().backward()
    assert_close(t["features"].grad[:, 0], 1 / torch.bincount(sub.inverse)[sub.inverse])


def test_search_worked_example(device):
    t, meta = load("ops/radius_search", tensor)
    lengths = t["query_lengths"], t["support_lengths"].tolist()
    table = kp.radius_search(t["queries"], t["supports"], float(meta["radius"]), None, *lengths)
    assert_equal(table, padded_with_minus_one(t["out_neighbors"], len(t["supports"])))


@pytest.mark.parametrize(
    ("queries", "supports", "options", "rows"), (RADIUS | NEAREST).values(), ids=RADIUS | NEAREST
)
def test_awkward_searches(queries, supports, options, rows, device):
    search = kp.knn_search if "k" in options else kp.radius_search
    assert_equal(search(tensor(queries), tensor(supports), **options), rows)


def test_map_coordinates_are_subsampled_in_double():
    points = tensor([[0, 5000000 + y, 0] for y in (0.05, 0.15, 0.3, 0.55)], dtype=torch.float64)
    assert_equal(kp.grid_subsample(points, 0.125).points, points)


def test_labels_and_features_that_do_not_fit(device):
    assert_equal(kp.grid_subsample(line(0, 0, 0), 1, labels=tensor([9, 4, 9])).labels, [9])
    with pytest.raises(ValueError, match="fit int32"):
        kp.grid_subsample(line(0), 1, labels=tensor([2**40]))
    with pytest.raises(ValueError, match="features has 2 rows, but there are 1 points"):
        kp.grid_subsample(line(0), 1, features=column(1, 2))


def test_farthest_points(device):
    assert_equal(kp.farthest_point_sample(line(0, 1, 9, 4, 7, 8), 3, [4, 2], [1, 0]), [1, 2, 3, 4, 5, -1])


def test_geometry_stays_float32_under_autocast(device):
    with torch.autocast(device):
        assert_equal(kp.radius_search(line(1000), line(1000, 1000.1, 1000.2), 0.15), [[0, 1]])
        with pytest.raises(TypeError, match="outside autocast"):
            kp.radius_search(line(1000), line(1000, 1000.1, 1000.2) @ torch.eye(3), 0.15)


@pytest.mark.parametrize("dtype", [torch.int16, torch.int32, torch.int64])
def test_padding_and_wrong_indices(dtype, device):
    def convolve(row):
        table = tensor([row], dtype=dtype)
        return kp.convolve(line(0), line(0, 0.5), table, column(2, 4), line(0), torch.ones(1, 1, 1), 1).item()

    assert [convolve(row) for row in ([0, 1], [0, -1], [0, 2], [-1, -1])] == [4, 2, 2, 0]
    for wrong in [3, -2, *([2**32 + 1] if dtype == torch.int64 else [])]:
        with pytest.raises(ValueError, match="out of range"):
            convolve([0, wrong])
            # On CUDA the error comes from the next call.
            assert device != "cpu"
            convolve([0, 1])


@pytest.mark.parametrize(("values", "expected"), [((2, -1, 4), [2.5, 1.25]), ((-2, -1, -4), [-3.5, -3.5])])
def test_count_normalization(values, expected, device):
    layer = (
        line(0),
        line(0, 0.5, 0.75),
        tensor([[0, 1, 2]]),
        column(*values),
        line(0),
        torch.ones(1, 1, 1),
        1,
    )
    assert [kp.convolve(*layer, count_normalized=flag).item() for flag in (False, True)] == expected


@pytest.mark.parametrize("unit", [1, 2])
def test_deformable_with_zero_offsets(unit, device):
    geometry, kernel, offsets = (
        (line(0), line(0, 0.5 * unit), tensor([[0, 1]])),
        line(0.25 * unit),
        torch.zeros(1, 3),
    )
    assert (
        kp.convolve_deformable(*geometry, column(2, 4), kernel, torch.ones(1, 1, 1), offsets, unit).item()
        == 4.5
    )
    assert kp.deformation_loss(*geometry, kernel, offsets, unit).item() == 0.125


def test_a_kernel_point_on_a_support_has_no_offset_gradient(device):
    weights, offsets = torch.ones(1, 1, 1, requires_grad=True), torch.zeros(1, 3, requires_grad=True)
    y = kp.convolve_deformable(
        line(0), line(0, 0), tensor([[0, 1]]), column(1, 1), line(0), weights, offsets, 1
    )
    y.backward()
    assert (y.item(), weights.grad.item(), offsets.grad.tolist()) == (2, 2, [[0, 0, 0]])


def test_padding_in_max_pooling(device):
    assert kp.max_pool(column(-3, -1), tensor([[0, 1, -1]])).item() == 0
    assert kp.max_pool(column(-3, -1), tensor([[0, 1]])).item() == -1
    assert kp.max_pool(column(-3, -1), tensor([[0, 1, -1]]), "ignored").item() == -1


def assert_same_function(ours, dense, *inputs):
    inputs = [value.requires_grad_() for value in inputs]
    found, expected = ours(*inputs), dense(*inputs)
    assert_close(found, expected)
    gradient = torch.randn_like(expected)
    for pair in zip(*(torch.autograd.grad(y, inputs, gradient) for y in (found, expected)), strict=True):
        assert_close(*pair)


def gather(rows, table):
    return torch.nn.functional.pad(rows, (0, 0, 0, 1))[table]


def test_pools_match_dense_pytorch(device):
    _, points, table, x = scene()
    assert_same_function(lambda x: kp.max_pool(x, table), lambda x: gather(x, table).amax(1), x)
    assert_same_function(
        lambda x: kp.nearest_upsample(x, table[:, 12:]), lambda x: gather(x, table[:, 12]), x
    )
    assert_same_function(kp.global_average, lambda x: x.mean(0, keepdim=True), x)
    assert_same_function(
        lambda x: kp.global_average(x, [50, 150]), lambda x: torch.stack([x[:50].mean(0), x[50:].mean(0)]), x
    )
    sub = kp.grid_subsample(points, 0.4)
    cells = range(len(sub.points))
    assert_same_function(
        lambda x: kp.pool_cells(x, sub.inverse, len(cells)),
        lambda x: torch.stack([x[sub.inverse == cell].amax(0) for cell in cells]),
        x,
    )


def test_group_norm_matches_pytorchs(device):
    assert_same_function(
        lambda x, *affine: kp.group_norm(x, 2, *affine),
        lambda x, *affine: torch.nn.functional.group_norm(x.T[None], 2, *affine)[0].T,
        *(torch.randn(50, 8), torch.randn(8), torch.randn(8)),
    )


def test_depthwise_matches_dense_pytorch(device):
    queries, supports, table, x = scene()
    kernel = tensor(kpconv.make_shell_kernel_points([1, 6], 0.3))

    def ours(x, weights, attention, bias):
        return kp.convolve_depthwise(
            queries, supports, table, x, kernel, weights, 0.3, attention=attention, bias=bias
        )

    def dense(x, weights, attention, bias):
        distances, closest = (
            ((gather(supports, table) - queries[:, None])[:, :, None] - kernel).norm(dim=3).min(2)
        )
        factors = attention.view(-1, 7, 2).sigmoid().repeat_interleave(4, 2) * weights
        chosen = factors.take_along_dim(closest[:, :, None], 1)
        return ((1 - distances / 0.3).clamp(min=0)[:, :, None] * chosen * gather(x, table)).sum(1) + bias

    assert_same_function(ours, dense, x, torch.randn(7, 8), torch.randn(len(queries), 14), torch.randn(8))


LAYOUTS = {
    "rows with gaps": lambda t: torch.cat([t, t], -1)[..., : t.shape[-1]],
    "columns with gaps": lambda t: t.repeat_interleave(2, -1)[..., ::2],
    "transposed": lambda t: t.mT.contiguous().mT,
    "an offset": lambda t: torch.cat([t[:1], t])[1:],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_same_bits(layout, device):
    inputs = [*scene(), torch.randn(5, 3) / 8, torch.randn(5, 8, 4)]

    def results(queries, supports, table, x, kernel, weights):
        y = kp.convolve(queries, supports, table, x.requires_grad_(), kernel, weights.requires_grad_(), 0.2)
        # The gradient of a sum has strides of 0.
        return y, *torch.autograd.grad(y.sum(), (x, weights))

    for pair in zip(results(*map(layout, inputs)), results(*inputs), strict=True):
        assert_equal(*pair)


def test_positions_get_no_gradient(device):
    points, x = torch.rand(50, 3, requires_grad=True), torch.ones(50, 1, requires_grad=True)
    coarse = kp.grid_subsample(points, 0.5).points
    kp.convolve(
        coarse, points, kp.knn_search(coarse, points, 4), x, line(0), torch.ones(1, 1, 1), 1
    ).sum().backward()
    assert points.grad is None
    assert x.grad.sum() > 0


def test_no_points(device):
    weights = torch.ones(1, 1, 2, requires_grad=True)
    sub = kp.grid_subsample(line(), 1, features=column())
    table = kp.radius_search(sub.points, sub.points, 1)
    y = kp.convolve(sub.points, sub.points, table, sub.features, line(0), weights, 1)
    y.sum().backward()
    assert y.shape == (0, 2)
    assert_equal(weights.grad, [[[0, 0]]])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"queries": np.zeros((1, 3), np.float32)}, TypeError, "queries must be a tensor.*torch.as_tensor"),
        ({"supports": torch.zeros(2, 3).double()}, TypeError, "supports must be torch.float32.*origin"),
        ({"supports": torch.zeros(1, 2, 3)}, ValueError, r"supports must have the shape \[N, 3\]"),
        ({"features": torch.zeros(2, 1).double()}, TypeError, r"features must be torch.float32.*\.float\(\)"),
        ({"features": torch.zeros(2, 1).to_sparse()}, TypeError, "to_dense"),
        ({"features": torch.zeros(3, 1)}, ValueError, r"features is \[3, 1\]"),
        ({"table": torch.zeros(1, 2)}, TypeError, r"table must be torch.int32.*\.int\(\)"),
        ({"weights": torch.zeros(1, 2, 1)}, ValueError, r"weights must have the shape \[1, 1, Cout\]"),
        ({"features": None}, TypeError, "features must be a tensor"),
        ({"weights": torch.ones(1, 1, 1, device="meta")}, ValueError, r"weights is on meta.*\.to\(device\)"),
        ({"influence": "cubic"}, ValueError, "gaussian"),
        ({"extent": 0}, ValueError, "extent must be positive"),
    ],
)
def test_wrong_calls(change, error, message):
    arguments = {
        "queries": line(0),
        "supports": line(0, 1),
        "table": tensor([[0, 1]]),
        "features": column(1, 1),
    }
    arguments |= {"kernel_points": line(0), "weights": torch.ones(1, 1, 1), "extent": 1}
    with pytest.raises(error, match=message):
        kp.convolve(**arguments | change)


def test_data_loader_workers_give_the_parents_rows():
    def search(batch):
        coarse = kp.grid_subsample(batch[0], 0.05).points
        return kp.radius_search(coarse, batch[0], 0.06)

    points = torch.rand(20000, 3)
    expected = search([points])
    loader = torch.utils.data.DataLoader(
        [points, points], collate_fn=search, num_workers=2, multiprocessing_context="fork", timeout=120
    )
    assert [torch.equal(table, expected) for table in loader] == [True, True]


def test_the_work_runs_on_pytorchs_threads():
    code = """
import os, torch, kpconv.compat, kpconv.torch as kp
torch.set_num_threads(2)
points = torch.rand(100000, 3).square()
before = len(os.listdir("/proc/self/task"))
table = kp.knn_search(points, points, 8)
kpconv.compat.subsample(points)
assert len(os.listdir("/proc/self/task")) == before
torch.set_num_threads(1)
assert torch.equal(table, kp.knn_search(points, points, 8))
"""
    run(sys.executable, "-c", code)


def test_a_plain_fork_after_pytorch_has_used_its_threads():
    code = """
import os, signal, torch, kpconv.torch as kp
points = torch.rand(100000, 3).square()
if os.fork() == 0:
    signal.alarm(120)
    os._exit(int(kp.knn_search(points, points, 8)[5, 0]))
assert os.waitstatus_to_exitcode(os.wait()[1]) == 5
"""
    run(sys.executable, "-c", code)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_16_bits_go_in_and_out_as_they_are(dtype, device, monkeypatch):
    points, kernel = torch.rand(40, 3), torch.rand(5, 3) - 0.5
    table = kp.knn_search(points, points, 6)
    weights, depthwise = torch.randn(5, 8, 8), torch.randn(5, 8)
    layers = [
        lambda x: kp.convolve(points, points, table, x, kernel, weights, 0.5),
        lambda x: kp.convolve_depthwise(points, points, table, x, kernel, depthwise, 0.5),
        lambda x: kp.max_pool(x, table),
        lambda x: kp.nearest_upsample(x, table),
    ]
    seen, matrix = [], TensorSpace.matrix
    monkeypatch.setattr(
        TensorSpace, "matrix", lambda *given: seen.append(given[1].data_ptr()) or matrix(*given)
    )
    for layer in layers:
        x, gradient = torch.randn(40, 8).to(dtype).requires_grad_(), torch.randn(40, 8).to(dtype)
        wide = x.detach().float().requires_grad_()
        expected = [layer(wide), *torch.autograd.grad(layer(wide), wide, gradient.float())]
        seen.clear()
        y = layer(x)
        found = [y, *torch.autograd.grad(y, x, gradient)]
        assert {each.data_ptr() for each in (x, gradient, *found)} <= set(seen)
        for own, right in zip(found, expected, strict=True):
            assert own.dtype == dtype
            assert (own - right).abs().max() <= 2 * torch.finfo(dtype).eps * right.abs().max()
