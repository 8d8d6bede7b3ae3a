"""The operators as PyTorch custom ops with gradients, and the layers of the KPConv family as modules."""

try:
    from torch.library import custom_op as _custom_op  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"kpconv.torch needs PyTorch 2.4 or later ({error}). Install it with: pip install --upgrade torch"
    ) from error

from .._context import empty_cache
from ._convolutions import convolve, convolve_deformable, convolve_depthwise, deformation_loss
from ._layers import global_average, group_norm, max_pool, nearest_upsample, pool_cells
from ._modules import DeformableKPConv, KPConv, KPConvD, KPConvX
from ._search import Subsampled, farthest_point_sample, grid_subsample, knn_search, radius_search

__all__ = [
    "DeformableKPConv",
    "KPConv",
    "KPConvD",
    "KPConvX",
    "Subsampled",
    "convolve",
    "convolve_deformable",
    "convolve_depthwise",
    "deformation_loss",
    "empty_cache",
    "farthest_point_sample",
    "global_average",
    "grid_subsample",
    "group_norm",
    "knn_search",
    "max_pool",
    "nearest_upsample",
    "pool_cells",
    "radius_search",
]
