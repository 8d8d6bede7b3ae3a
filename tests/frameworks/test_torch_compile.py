"""The ops under PyTorch's own checks, torch.compile, torch.export and autocast."""

import kpconv.torch as kp
import pytest
import torch
from golden import assert_close, assert_equal
from kpconv import compat
from torch import nn, tensor


@pytest.fixture(autouse=True)
def nothing_compiled_before(tmp_path, monkeypatch):
    """The compiler's cache would not notice a changed gradient or shape function."""
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))


def samples():
    """Each op's arguments. The backward ops are checked through these."""

    def learned(*shape):
        return torch.randn(shape, requires_grad=True)

    supports, lengths, kernel = torch.rand(40, 3), tensor([15, 25], device="cpu"), torch.randn(5, 3) / 8
    queries = supports[::2].contiguous()
    table, x = kp.radius_search(queries, supports, 0.5, 9), learned(40, 4)
    layer, offsets = (queries, supports, table, x, kernel), learned(20, 20)
    cells = torch.arange(40, dtype=torch.int32) % 7
    return {
        "convolve": (*layer, learned(5, 4, 6), 0.3, "linear", "sum", None, False),
        "convolve/bias": (*layer, learned(5, 4, 6).detach(), 0.3, "gaussian", "closest", learned(6), True),
        "convolve_deformable": (*layer, learned(5, 4, 6), offsets, 0.3, "linear", "sum", learned(6)),
        "convolve_depthwise": (*layer, learned(5, 4), 0.3, "linear", None, None),
        "convolve_depthwise/attention": (*layer, learned(5, 4), 0.3, "linear", learned(20, 10), learned(4)),
        "deformation_loss": (queries, supports, table, kernel, offsets, 0.3, 1.2),
        "max_pool": (x, table, "zero"),
        "nearest_upsample": (x, table),
        "pool_cells": (x, cells, 7, "mean"),
        "global_average": (x, lengths),
        "group_norm": (x, 2, learned(4), learned(4), 1e-5),
        "grid_subsample": (supports, 0.3, None, None),
        "grid_subsample/labels": (supports, 0.3, lengths, cells),
        "radius_search": (supports, supports, 0.3, 5, lengths, lengths),
        "radius_search/uncapped": (queries, supports, 0.3, None, None, None),
        "knn_search": (queries, supports, 5, None, None),
        "farthest_point_sample": (supports, 5, lengths, None),
    }


@pytest.mark.parametrize("case", samples())
def test_opcheck(case, device):
    results = torch.library.opcheck(getattr(torch.ops.kpconv, case.split("/")[0]).default, samples()[case])
    assert set(results.values()) == {"SUCCESS"}


def test_every_op_is_checked():
    registered = {name for name in torch.ops.kpconv if not name.endswith("_backward")}
    assert registered == {case.split("/")[0] for case in samples()}


class Network(nn.Module):
    """Builds its own pyramid, and has a layer of each kind."""

    def __init__(self):
        super().__init__()
        self.lift = nn.Linear(3, 8)
        self.rigid = kp.KPConv(8, 8, 0.3, bias=True)
        self.strided = kp.DeformableKPConv(8, 8, 0.3, modulated=True)
        self.attentive = kp.KPConvX(8, 0.5, shell_sizes=(1, 6), group_size=4)
        self.drop_in = compat.KPConv(5, 3, 8, 8, 0.2, 0.3, deformable=True)
        self.head = nn.Linear(8, 2)

    def forward(self, points, lengths):
        table = kp.radius_search(points, points, 0.3, 12, lengths, lengths)
        x = self.rigid(points, points, table, self.lift(points))
        x = x + self.drop_in(points, points, table.long(), x)
        sub = kp.grid_subsample(points, 0.25, lengths, x)
        table = kp.radius_search(sub.points, points, 0.4, None, sub.lengths, lengths)
        y = self.strided(sub.points, points, table, x) + kp.max_pool(x, table) + sub.features
        table = kp.knn_search(sub.points, sub.points, 6, sub.lengths, sub.lengths)
        y = self.attentive(sub.points, sub.points, table, y)
        return self.head(x + kp.nearest_upsample(y, sub.inverse))


def batch(size):
    return torch.rand(size, 3), tensor([size // 3, size - size // 3])


def results(network, forward, inputs):
    y = forward(*inputs)
    loss = y.float().square().mean() + network.strided.regularizer + network.drop_in.min_d2.mean()
    return y.float(), *torch.autograd.grad(loss, [p for p in network.parameters() if p.requires_grad])


def test_one_compiled_graph_serves_every_size(device):
    network = Network()
    compiled = torch.compile(network, fullgraph=True, dynamic=True)
    for index, size in enumerate((100, 171, 230)):
        inputs = batch(size)
        with torch._dynamo.config.patch(error_on_recompile=index > 0):
            found = results(network, compiled, inputs)
        for pair in zip(found, results(network, network, inputs), strict=True):
            assert_close(*pair)


@pytest.mark.parametrize("compiled", [False, True])
def test_autocast(compiled, device):
    network, inputs = Network(), batch(200)
    forward = torch.compile(network, backend="aot_eager") if compiled else network
    lowered = torch.autocast(device, torch.bfloat16)(forward)
    assert lowered(*inputs).dtype == torch.bfloat16
    found, expected = results(network, lowered, inputs), results(network, network, inputs)
    # bfloat16 has 8 significant bits.
    assert_close(found[0], expected[0], 0.03)
    flat = [torch.cat([gradient.flatten() for gradient in each[1:]]) for each in (found, expected)]
    assert_close(*flat, 0.03)


def test_export(device):
    layer, points, x = kp.KPConvX(8, 0.3), torch.rand(50, 3), torch.randn(50, 8)
    inputs = (points[:20].clone(), points, kp.knn_search(points[:20], points, 8), x)
    assert_equal(torch.export.export(layer, inputs).module()(*inputs), layer(*inputs))
