"""The layers among PyTorch's tools for training, and in forks that differ from KPConv-PyTorch."""

import copy

import kpconv
import kpconv.torch as kp
import numpy as np
import pytest
import torch
from golden import assert_close, assert_equal
from kpconv import compat
from torch.utils.checkpoint import checkpoint

FORK = """
import torch

class KPConv(torch.nn.Module):
    def forward(self, q_pts, s_pts, neighb_inds, x):
        edges = torch.cat([s_pts, s_pts[:1] + 1e6])[neighb_inds] - q_pts[:, None]
        influences = (1 - (edges[:, None] - self.kernel_points[:, None]).norm(dim=3) / self.KP_extent).relu()
        near = torch.cat([x, 0 * x[:1]])[neighb_inds]
        return torch.einsum("mkh,mhc,kco->mo", influences, near, self.weights) / {}

own_forward = KPConv.forward
from kpconv.compat import KPConv
"""
COUNT = "(near.sum(2) > 0).sum(1, keepdim=True).clamp(min=1)"


def inputs():
    points = torch.rand(40, 3)
    return points, points, kp.knn_search(points, points, 6).long(), torch.randn(40, 4, requires_grad=True)


def fork_that_divides_by(divisor):
    names = {"__name__": "models.blocks"}
    exec(FORK.format(divisor), names)
    return names["KPConv"], names["own_forward"]


@pytest.mark.parametrize("divisor", ["1", COUNT])
def test_a_fork_keeps_its_own_numbers_and_seeds(divisor):
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    layer_class, own_forward = fork_that_divides_by(divisor)
    assert_equal(torch.get_rng_state(), before[0])
    assert (np.random.get_state()[1] == before[1]).all()
    layer, given = layer_class(15, 3, 4, 8, 0.3, 0.5), inputs()
    assert_close(layer(*given), own_forward(layer, *given))


def test_a_fork_that_we_cannot_follow_is_refused():
    with pytest.raises(kpconv.UnsupportedError, match=r"models\.blocks gives other numbers"):
        fork_that_divides_by("(neighb_inds < len(x)).sum(1, keepdim=True)")
    with pytest.raises(kpconv.UnsupportedError, match="temperature"):
        fork_that_divides_by("self.temperature")
    with pytest.raises(kpconv.UnsupportedError, match="deformable"):
        fork_that_divides_by(COUNT)[0](15, 3, 4, 8, 0.3, 0.5, deformable=True)


DEFORMABLE = [
    (lambda: kp.DeformableKPConv(4, 8, 0.5), lambda layer: layer.regularizer),
    (lambda: compat.KPConv(15, 3, 4, 8, 0.3, 0.5, deformable=True), lambda layer: layer.min_d2.mean()),
]


@pytest.mark.parametrize(("make", "regularizer"), DEFORMABLE)
def test_a_copy_after_a_forward_pass_works(make, regularizer):
    layer, given = make(), inputs()
    expected = layer(*given)
    twin = copy.deepcopy(layer)
    assert_equal(twin(*given), expected)
    assert_equal(regularizer(twin)[None], regularizer(layer)[None])


@pytest.mark.parametrize(("make", "regularizer"), DEFORMABLE)
def test_a_regularizer_in_a_checkpoint_has_its_gradient_or_fails(make, regularizer):
    layer, given = make(), inputs()
    layer(*given)
    expected = torch.autograd.grad(regularizer(layer), layer.offset_bias)[0]
    checkpoint(layer, *given, use_reentrant=True)
    with pytest.raises(kpconv.UnsupportedError, match="use_reentrant=False"):
        regularizer(layer)
    checkpoint(layer, *given, use_reentrant=False)
    assert_equal(torch.autograd.grad(regularizer(layer), layer.offset_bias)[0], expected)
    with torch.no_grad():
        layer(*given)
    assert regularizer(layer) > 0


@pytest.mark.parametrize("make", [kp.KPConv, kp.DeformableKPConv, lambda *sizes: kp.KPConvD(*sizes[1:])])
def test_buffers_may_be_rewritten_between_two_forward_passes(make):
    """As DistributedDataParallel does."""
    layer, given = make(4, 4, 0.5), inputs()
    expected = torch.autograd.grad(2 * layer(*given).sum(), layer.weights)[0]
    first = layer(*given)
    for buffer in layer.buffers():
        buffer.copy_(buffer.clone())
    assert_close(torch.autograd.grad((first + layer(*given)).sum(), layer.weights)[0], expected)
