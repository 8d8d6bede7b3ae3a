"""Kernel point convolution on point clouds, for NumPy arrays.

`kpconv.torch`, `kpconv.tensorflow`, `kpconv.compat` and `kpconv.dask` are imported by name.
"""

from . import _convolutions, _layers, _search
from ._cloud import Bounds, Cloud, CloudReader, CloudWriter, Units
from ._context import Context, DeviceInfo, SelfTestResult, devices, selftest
from ._convolutions import *  # noqa: F403
from ._errors import (
    DeviceFailureError,
    DeviceUnavailableError,
    Error,
    FileAccessError,
    InvalidArgumentError,
    InvalidFileError,
    KPConvWarning,
    ModelMismatchError,
    OutOfMemoryError,
    UnsupportedError,
)
from ._gradients import LayerGradients
from ._graph import Graph
from ._layers import *  # noqa: F403
from ._library import VERSION as __version__
from ._model import LayerInfo, LayerOutput, Model, ModelGradients
from ._model_info import ClassInfo, InputFeature, ModelInfo
from ._prepared import NeighborTable, PackedWeights
from ._scan import ScanLabeller
from ._scores import ClassGroup, ClassScore, LabelCounts, Scores, score
from ._search import *  # noqa: F403
from ._survey import FileReport, segment_files, write_preview
from ._training import (
    Augmentation,
    LabelledFile,
    TrainingPlan,
    TrainingProgress,
    TrainingResult,
    suggest_cell,
    train,
)

__all__ = [
    "Augmentation",
    "Bounds",
    "ClassGroup",
    "ClassInfo",
    "ClassScore",
    "Cloud",
    "CloudReader",
    "CloudWriter",
    "Context",
    "DeviceFailureError",
    "DeviceInfo",
    "DeviceUnavailableError",
    "Error",
    "FileAccessError",
    "FileReport",
    "Graph",
    "InputFeature",
    "InvalidArgumentError",
    "InvalidFileError",
    "KPConvWarning",
    "LabelCounts",
    "LabelledFile",
    "LayerGradients",
    "LayerInfo",
    "LayerOutput",
    "Model",
    "ModelGradients",
    "ModelInfo",
    "ModelMismatchError",
    "NeighborTable",
    "OutOfMemoryError",
    "PackedWeights",
    "ScanLabeller",
    "Scores",
    "SelfTestResult",
    "TrainingPlan",
    "TrainingProgress",
    "TrainingResult",
    "Units",
    "UnsupportedError",
    "__version__",
    "devices",
    "score",
    "segment_files",
    "selftest",
    "suggest_cell",
    "train",
    "write_preview",
]
__all__ += _convolutions.__all__
__all__ += _layers.__all__
__all__ += _search.__all__
