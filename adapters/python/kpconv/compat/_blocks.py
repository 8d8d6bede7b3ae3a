"""What replaces the slow parts of KPConv-PyTorch's `models/blocks.py`."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .. import _structs as c
from .. import torch as ops
from .._convolutions import make_kernel_points
from .._errors import InvalidArgumentError, UnsupportedError
from .._values import choice
from ..torch._kernel_points import KernelPointModule
from ..torch._regularizer import check_has_gradient, loses_gradients


def max_pool(x: Tensor, inds: Tensor) -> Tensor:
    return ops.max_pool(x, inds)


def closest_pool(x: Tensor, inds: Tensor) -> Tensor:
    return ops.nearest_upsample(x, inds[:, :1])


class KPConv(KernelPointModule):
    """KPConv-PyTorch's layer, with its parameters' names, and their order, which a saved optimiser needs."""

    count_normalized = False
    _lost_gradients = False

    def __init__(
        self,
        kernel_size: int,
        p_dim: int,
        in_channels: int,
        out_channels: int,
        KP_extent: float,
        radius: float,
        fixed_kernel_points: str = "center",
        KP_influence: str = "linear",
        aggregation_mode: str = "sum",
        deformable: bool = False,
        modulated: bool = False,
    ) -> None:
        super().__init__()
        if p_dim != 3:
            raise InvalidArgumentError(f"p_dim must be 3, not {p_dim}; give flat points a z of 0")
        if deformable and self.count_normalized:
            raise UnsupportedError(
                "this fork divides by the neighbour count, which no deformable layer here does"
            )
        choice(fixed_kernel_points, "fixed_kernel_points", c.FIXED_POINTS)
        choice(KP_influence, "KP_influence", c.INFLUENCE)
        choice(aggregation_mode, "aggregation_mode", c.AGGREGATION)
        self.K, self.p_dim, self.in_channels, self.out_channels = (
            kernel_size,
            p_dim,
            in_channels,
            out_channels,
        )
        self.KP_extent, self.radius, self.fixed_kernel_points = KP_extent, radius, fixed_kernel_points
        self.KP_influence, self.aggregation_mode = KP_influence, aggregation_mode
        self.deformable, self.modulated = deformable, modulated

        self.weights = nn.Parameter(torch.empty(kernel_size, in_channels, out_channels))
        self.offset_dim: int | None = None
        self.offset_conv: KPConv | None = None
        self.offset_bias: Tensor | None = None
        if deformable:
            self.offset_dim = (4 if modulated else 3) * kernel_size
            options = (KP_extent, radius, fixed_kernel_points, KP_influence, aggregation_mode)
            self.offset_conv = KPConv(kernel_size, p_dim, in_channels, self.offset_dim, *options)
            self.offset_bias = nn.Parameter(torch.empty(self.offset_dim))
        self._reset_weights()
        # As in the original, NumPy's generator decides these, so PyTorch's gives the same weights for a seed.
        seed = int(np.random.randint(2**31))
        kernel_points = make_kernel_points(kernel_size, radius, seed=seed, fixed=fixed_kernel_points)
        self.kernel_points = nn.Parameter(self._first_kernel_points(kernel_points), requires_grad=False)

        self.offset_features: Tensor | None = None
        self.deformed_KP: Tensor | None = None
        self._geometry: tuple[Tensor, Tensor, Tensor] | None = None

    def reset_parameters(self) -> None:
        self._reset_weights()
        self._reset_kernel_points_and_children()

    def _reset_weights(self) -> None:
        nn.init.kaiming_uniform_(self.weights, a=math.sqrt(5))
        if self.offset_bias is not None:
            nn.init.zeros_(self.offset_bias)

    def forward(self, q_pts: Tensor, s_pts: Tensor, neighb_inds: Tensor, x: Tensor) -> Tensor:
        layer = (q_pts, s_pts, neighb_inds, x, self.kernel_points, self.weights)
        options = (self.KP_extent, self.KP_influence, self.aggregation_mode)
        if self.offset_conv is None:
            return ops.convolve(*layer, *options, count_normalized=self.count_normalized).to(
                self.weights.dtype
            )
        self.offset_features = offsets = (
            self.offset_conv(q_pts, s_pts, neighb_inds, x.float()) + self.offset_bias
        )
        moves = offsets[:, : 3 * self.K].float().unflatten(1, (self.K, 3))
        self.deformed_KP = self.kernel_points + self.KP_extent * moves
        self._geometry = (q_pts, s_pts, neighb_inds)
        self._lost_gradients = self.training and loses_gradients()
        return ops.convolve_deformable(*layer, offsets, *options).to(self.weights.dtype)

    @property
    def min_d2(self) -> Tensor | None:
        """`[M, K]`: the squared distance from each moved kernel point to its row's nearest neighbour, or 0 if
        the row is empty. Only the loss reads it, so it is computed here and not in `forward`."""
        if self._geometry is None or self.deformed_KP is None:
            return None
        check_has_gradient(self._lost_gradients)
        queries, supports, table = self._geometry
        with torch.no_grad(), torch.autocast(queries.device.type, enabled=False):
            padding = (table < 0) | (table == len(supports))
            edges = nn.functional.pad(supports, (0, 0, 0, 1))[table] - queries[:, None]
            edges.masked_fill_(padding[:, :, None], 0)
            # |edge - point|² without |point|², which does not change the nearest.
            squares = edges.square().sum(2).masked_fill_(padding, math.inf)
            nearest = torch.baddbmm(squares[:, None], self.deformed_KP, edges.mT, alpha=-2).argmin(2)
            targets = edges.take_along_dim(nearest[:, :, None], 1)
        return (targets - self.deformed_KP).square().sum(2).masked_fill(padding.all(1, keepdim=True), 0)

    def __getstate__(self) -> dict[str, Any]:
        # A tensor inside a graph cannot be copied.
        return {**super().__getstate__(), **dict.fromkeys(("offset_features", "deformed_KP", "_geometry"))}

    def extra_repr(self) -> str:
        return f"radius: {self.radius:.2f}, in_feat: {self.in_channels}, out_feat: {self.out_channels}"


class CountNormalizedKPConv(KPConv):
    """The layer of Predator and D3Feat, which divides by the neighbours whose features sum to more than 0."""

    count_normalized = True
