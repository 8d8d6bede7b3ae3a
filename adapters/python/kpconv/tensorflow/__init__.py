"""The operators for TensorFlow, with gradients, and a Keras layer. They run on the CPU."""

try:
    import tensorflow as _tensorflow  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"kpconv.tensorflow needs TensorFlow ({error}). Install it with: pip install tensorflow"
    ) from error

from ._keras import KPConv
from ._layers import (
    convolve,
    convolve_deformable,
    convolve_depthwise,
    deformation_loss,
    max_pool,
    nearest_upsample,
)
from ._search import Subsampled, grid_subsample, knn_search, radius_search

__all__ = [
    "KPConv",
    "Subsampled",
    "convolve",
    "convolve_deformable",
    "convolve_depthwise",
    "deformation_loss",
    "grid_subsample",
    "knn_search",
    "max_pool",
    "nearest_upsample",
    "radius_search",
]
