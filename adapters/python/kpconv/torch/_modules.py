"""The layers. Their tensors have the names that KPConv-PyTorch's and KPConvX's checkpoints give them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .. import _structs as c
from .._convolutions import EXTENT_PER_RADIUS, make_kernel_points, make_shell_kernel_points
from .._errors import InvalidArgumentError
from .._values import choice, whole
from ._convolutions import convolve, convolve_deformable, convolve_depthwise, deformation_loss
from ._kernel_points import KernelPointModule
from ._layers import group_norm, nearest_upsample
from ._regularizer import check_has_gradient, loses_gradients
from ._space import SIXTEEN_BITS


def _seed() -> int:
    """From PyTorch's generator, so that `torch.manual_seed` decides the kernel points too."""
    return int(torch.randint(2**31, (), device="cpu"))


class _Convolution(KernelPointModule):
    """The last axis of the weights is the output's channels, and their type is the output's."""

    def __init__(
        self, kernel_points: Any, channels: tuple[int, ...], extent: float, influence: str, bias: bool
    ) -> None:
        super().__init__()
        choice(influence, "influence", c.INFLUENCE)
        self.extent, self.influence = float(extent), influence
        sizes = [whole(size, "the number of channels", 1) for size in channels]
        self.weights = nn.Parameter(torch.empty(len(kernel_points), *sizes))
        self.register_parameter("bias", nn.Parameter(torch.empty(sizes[-1])) if bias else None)
        self.register_buffer("kernel_points", self._first_kernel_points(kernel_points))
        _Convolution.reset_parameters(self)

    def _result_type(self, features: Tensor) -> torch.dtype:
        return features.dtype if features.dtype in SIXTEEN_BITS else self.weights.dtype

    def reset_parameters(self) -> None:
        bound = self.weights.shape[:-1].numel() ** -0.5
        nn.init.uniform_(self.weights, -bound, bound)
        if self.bias is not None:
            nn.init.zeros_(self.bias)
        self._reset_kernel_points_and_children()

    def extra_repr(self) -> str:
        kernel_size, *channels = self.weights.shape
        widths = ", ".join(map(str, channels))
        return f"{widths}, extent={self.extent:g}, kernel_size={kernel_size}, influence={self.influence!r}"


class KPConv(_Convolution):
    """Rigid KPConv, with kernel points spread for a search of `radius`. `extent` defaults to 0.48 of that."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        radius: float,
        extent: float | None = None,
        *,
        kernel_size: int = 15,
        influence: str = "linear",
        aggregation: str = "sum",
        fixed: str = "center",
        bias: bool = False,
        count_normalized: bool = False,
    ) -> None:
        kernel_points = make_kernel_points(kernel_size, radius, seed=_seed(), fixed=fixed)
        extent = EXTENT_PER_RADIUS * radius if extent is None else extent
        super().__init__(kernel_points, (in_channels, out_channels), extent, influence, bias)
        choice(aggregation, "aggregation", c.AGGREGATION)
        self.aggregation, self.count_normalized = aggregation, count_normalized

    def forward(self, queries: Tensor, supports: Tensor, table: Tensor, features: Tensor) -> Tensor:
        return convolve(
            queries,
            supports,
            table,
            features,
            self.kernel_points,
            self.weights,
            self.extent,
            self.influence,
            self.aggregation,
            bias=self.bias,
            count_normalized=self.count_normalized,
        ).to(self._result_type(features))


class DeformableKPConv(_Convolution):
    """KPConv whose kernel points move for each query. Search with about twice `radius`.

    A call in training mode leaves `regularizer`, a scalar to add to the loss. In evaluation mode it is None.
    """

    _regularizer: Tensor | None = None
    _lost_gradients = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        radius: float,
        extent: float | None = None,
        *,
        kernel_size: int = 15,
        influence: str = "linear",
        aggregation: str = "sum",
        fixed: str = "center",
        bias: bool = False,
        modulated: bool = False,
        repulse_extent: float = 1.2,
    ) -> None:
        offset_count = (4 if modulated else 3) * kernel_size
        offset_conv = KPConv(
            in_channels,
            offset_count,
            radius,
            extent,
            kernel_size=kernel_size,
            influence=influence,
            aggregation=aggregation,
            fixed=fixed,
        )
        kernel_points = make_kernel_points(kernel_size, radius, seed=_seed(), fixed=fixed)
        super().__init__(kernel_points, (in_channels, out_channels), offset_conv.extent, influence, bias)
        self.aggregation, self.repulse_extent = aggregation, repulse_extent
        self.offset_conv = offset_conv
        self.offset_bias = nn.Parameter(torch.zeros(offset_count))

    @property
    def regularizer(self) -> Tensor | None:
        check_has_gradient(self._lost_gradients)
        return self._regularizer

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.zeros_(self.offset_bias)

    def forward(self, queries: Tensor, supports: Tensor, table: Tensor, features: Tensor) -> Tensor:
        geometry = (queries, supports, table)
        offsets = self.offset_conv(*geometry, features.float()) + self.offset_bias
        self._lost_gradients = self.training and loses_gradients()
        self._regularizer = (
            deformation_loss(*geometry, self.kernel_points, offsets, self.extent, self.repulse_extent)
            if self.training
            else None
        )
        return convolve_deformable(
            *geometry,
            features,
            self.kernel_points,
            self.weights,
            offsets,
            self.extent,
            self.influence,
            self.aggregation,
            bias=self.bias,
        ).to(self._result_type(features))

    def __getstate__(self) -> dict[str, Any]:
        # A tensor inside a graph cannot be copied.
        return {**super().__getstate__(), "_regularizer": None, "_lost_gradients": False}


class KPConvD(_Convolution):
    """Depthwise KPConv, with kernel points on shells inside `radius`. `extent` defaults to `radius`."""

    def __init__(
        self,
        channels: int,
        radius: float,
        extent: float | None = None,
        *,
        shell_sizes: Sequence[int] = (1, 14, 28),
        influence: str = "linear",
        fixed: str = "center",
        bias: bool = False,
    ) -> None:
        kernel_points = make_shell_kernel_points(shell_sizes, radius, seed=_seed(), fixed=fixed)
        super().__init__(kernel_points, (channels,), radius if extent is None else extent, influence, bias)

    def forward(self, queries: Tensor, supports: Tensor, table: Tensor, features: Tensor) -> Tensor:
        return convolve_depthwise(
            queries,
            supports,
            table,
            features,
            self.kernel_points,
            self.weights,
            self.extent,
            self.influence,
            attention=self._attention(queries, supports, table, features),
            bias=self.bias,
        ).to(self._result_type(features))

    def _attention(self, queries: Tensor, supports: Tensor, table: Tensor, features: Tensor) -> Tensor | None:
        return None


class _Bias(nn.Module):
    """Checkpoints keep it as a norm that is switched off."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.ParameterDict({"bias": torch.zeros(channels)})

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.norm.bias)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.norm.bias


class KPConvX(KPConvD):
    """KPConvD with attention: a query's features scale each kernel point, `group_size` channels at a time.

    With `normalize_attention`, a result depends on all points of the batch, in evaluation mode too.
    """

    def __init__(
        self,
        channels: int,
        radius: float,
        extent: float | None = None,
        *,
        shell_sizes: Sequence[int] = (1, 14, 28),
        influence: str = "linear",
        fixed: str = "center",
        bias: bool = False,
        group_size: int = 8,
        normalize_attention: bool = True,
    ) -> None:
        super().__init__(
            channels, radius, extent, shell_sizes=shell_sizes, influence=influence, fixed=fixed, bias=bias
        )
        if channels % whole(group_size, "group_size", 1) != 0:
            raise InvalidArgumentError(f"group_size must divide the {channels} channels, but is {group_size}")
        kernel_size = len(self.kernel_points)
        width = kernel_size * (channels // group_size)
        self.alpha_mlp = nn.Sequential(
            nn.Linear(channels, channels, bias=False),
            _Bias(channels),
            nn.LeakyReLU(0.1),
            nn.Linear(channels, width, bias=False),
        )
        self.grpnorm = nn.GroupNorm(kernel_size, width) if normalize_attention else None

    def _attention(self, queries: Tensor, supports: Tensor, table: Tensor, features: Tensor) -> Tensor:
        # A query that is no support has no features, and borrows those of its nearest.
        own = features if queries is supports else nearest_upsample(features, table)
        scores = self.alpha_mlp(own.to(self.weights.dtype))
        norm = self.grpnorm
        return (
            scores if norm is None else group_norm(scores, norm.num_groups, norm.weight, norm.bias, norm.eps)
        )
