"""Loads the library and declares the functions of kpconv.h. A test compares the two."""

import functools
import os
import sys
from collections.abc import Callable
from ctypes import CDLL, POINTER, c_char_p, c_double, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, NoReturn

from . import _structs as c
from ._errors import BY_STATUS, Error


def packaged_file(name: str) -> Path:
    """An editable install keeps what was built in another folder than the sources."""
    places = [Path(folder, name) for folder in sys.modules[__package__].__path__]
    return next(filter(Path.exists, places), places[0])


_PATH = os.environ.get("KPCONV_LIBRARY") or str(packaged_file("lib/libkpconv.so.0"))


def _unusable(problem: object) -> ImportError:
    advice = "install the package again, or set KPCONV_LIBRARY to the path of a libkpconv.so of its version"
    return ImportError(f"kpconv cannot load its library ({problem}); {advice}", path=_PATH)


try:
    lib = CDLL(_PATH)
except OSError as error:
    raise _unusable(error) from None


def _declare(name: str, result: Any, *arguments: Any) -> None:
    function = getattr(lib, "kpconv_" + name, None)
    if function is None:
        raise _unusable(f"{_PATH} has no kpconv_{name}")
    function.restype = result
    function.argtypes = arguments


def _declare_all() -> None:
    P = POINTER
    handle, text, real, enum = c_void_p, c_char_p, c_double, c_int32
    new_handle, matrix, lengths = P(c_void_p), P(c.Matrix), P(c.Int64s)
    search, convolve, depthwise = P(c.SearchOptions), P(c.ConvolveOptions), P(c.DepthwiseOptions)
    norm, gradients, in_graph = P(c.NormOptions), P(c.Gradients), P(c.GraphConvolution)
    layer = (handle, *[matrix] * 6)
    batch = (handle, handle, matrix, matrix)

    def gives(struct: Any) -> Any:
        return P(P(struct))

    with_status = {
        "list_devices": (gives(c.Devices),),
        "context_create": (P(c.ContextOptions), new_handle),
        "context_set_poll_interval": (handle, real),
        "context_describe": (handle, gives(c.ContextInfo)),
        "synchronize": (handle,),
        "allocate": (handle, c_int64, c_int64, enum, gives(c.Matrix)),
        "copy": (handle, matrix, matrix),
        "selftest": (handle, gives(c.Checks)),
        "grid_subsample": (handle, matrix, real, P(c.SubsampleOptions), gives(c.Subsampled)),
        "radius_search": (handle, matrix, matrix, real, search, matrix),
        "knn_search": (handle, matrix, matrix, search, matrix),
        "radius_search_padded": (handle, matrix, matrix, real, search, gives(c.Matrix)),
        "radius_search_ragged": (handle, matrix, matrix, real, search, gives(c.RaggedNeighbors)),
        "index_create": (handle, matrix, lengths, real, new_handle),
        "index_radius_search": (handle, matrix, real, search, matrix),
        "index_knn_search": (handle, matrix, search, matrix),
        "index_radius_search_padded": (handle, matrix, real, search, gives(c.Matrix)),
        "index_radius_search_ragged": (handle, matrix, real, search, gives(c.RaggedNeighbors)),
        "farthest_point_sample": (handle, matrix, lengths, P(c.FarthestPointOptions), matrix),
        "convolve": (*layer, real, convolve, matrix),
        "convolve_backward": (*layer, real, convolve, matrix, gradients),
        "convolve_deformable": (*layer, matrix, real, convolve, matrix),
        "convolve_deformable_backward": (*layer, matrix, real, convolve, matrix, gradients),
        "deformation_loss": (handle, *[matrix] * 5, real, real, matrix, matrix),
        "convolve_depthwise": (*layer, real, depthwise, matrix),
        "convolve_depthwise_backward": (*layer, real, depthwise, matrix, gradients),
        "make_kernel_points": (handle, c_int64, real, P(c.KernelPointOptions), gives(c.Matrix)),
        "make_shell_kernel_points": (handle, lengths, real, P(c.KernelPointOptions), gives(c.Matrix)),
        "max_pool": (handle, matrix, matrix, enum, matrix),
        "max_pool_backward": (handle, matrix, matrix, enum, matrix, matrix),
        "nearest_upsample": (handle, matrix, matrix, matrix),
        "nearest_upsample_backward": (handle, matrix, matrix, matrix),
        "pool_cells": (handle, matrix, matrix, enum, matrix),
        "pool_cells_backward": (handle, matrix, matrix, enum, matrix, matrix),
        "linear": (handle, matrix, matrix, matrix, matrix),
        "linear_backward": (handle, matrix, matrix, matrix, gradients),
        "global_average": (handle, matrix, lengths, matrix),
        "global_average_backward": (handle, lengths, matrix, matrix),
        "group_norm": (handle, matrix, c_int64, norm, matrix),
        "group_norm_backward": (handle, matrix, c_int64, norm, matrix, gradients),
        "batch_norm": (handle, matrix, matrix, matrix, norm, matrix),
        "batch_norm_backward": (handle, matrix, matrix, matrix, norm, matrix, gradients),
        "batch_norm_training": (handle, matrix, matrix, matrix, real, norm, matrix),
        "batch_norm_training_backward": (handle, matrix, norm, matrix, gradients),
        "cloud_read": (handle, text, P(c.ReadOptions), new_handle),
        "cloud_create": (matrix, new_handle),
        "cloud_describe": (handle, gives(c.CloudInfo)),
        "cloud_field": (handle, text, gives(c.Matrix)),
        "cloud_classification": (handle, gives(c.Matrix)),
        "cloud_color_range": (handle, P(real)),
        "cloud_set_field": (handle, text, P(c.Doubles), enum, text),
        "cloud_set_classification": (handle, P(c.Int32s)),
        "cloud_subsample": (handle, handle, real, new_handle),
        "cloud_check_writable": (handle, text, P(c.Int32s)),
        "cloud_write": (handle, handle, text),
        "reader_create": (handle, text, P(c.ReadOptions), new_handle),
        "reader_describe": (handle, gives(c.ReaderInfo)),
        "reader_bounds": (handle, c_int32, gives(c.Matrix)),
        "reader_next": (handle, c_int64, new_handle),
        "reader_rewind": (handle,),
        "writer_create": (handle, text, new_handle),
        "writer_write": (handle, handle),
        "writer_finish": (handle,),
        "model_load": (text, P(c.ModelOptions), new_handle),
        "model_save": (handle, text),
        "model_describe": (handle, gives(c.ModelInfo)),
        "model_layers": (handle, gives(c.Layers)),
        "model_cells": (handle, gives(c.Doubles)),
        "model_calibrate": (handle, handle, handle, new_handle),
        "model_forward": (*batch, lengths, matrix),
        "model_compute": (*batch, lengths, P(c.Strings), gives(c.LayerOutputs)),
        "model_segment": (handle, handle, handle, P(c.SegmentOptions), matrix),
        "model_segment_points": (handle, handle, matrix, P(c.SegmentOptions), matrix),
        "model_loss_gradients": (*batch, matrix, P(c.GradientOptions), gives(c.ModelGradients)),
        "model_layer_gradients": (*batch, P(c.NamedMatrices), P(c.GradientOptions), gives(c.ModelGradients)),
        "graph_create": (P(c.GraphOptions), new_handle),
        "graph_convolve": (handle, text, matrix, matrix, in_graph, text),
        "graph_convolve_deformable": (handle, text, text, matrix, matrix, in_graph, text),
        "graph_convolve_depthwise": (handle, text, text, matrix, matrix, in_graph, text),
        "graph_linear": (handle, text, matrix, text),
        "graph_bias": (handle, text, matrix, text),
        "graph_batch_norm": (handle, text, matrix, matrix, real, norm, text),
        "graph_group_norm": (handle, text, c_int32, norm, text),
        "graph_leaky_relu": (handle, text, real, text),
        "graph_add": (handle, text, text, text),
        "graph_concat": (handle, text, text, text),
        "graph_max_pool": (handle, text, real, enum, text),
        "graph_cell_pool": (handle, text, text),
        "graph_nearest_upsample": (handle, text, text),
        "graph_cell_upsample": (handle, text, text),
        "graph_global_average": (handle, text, text),
        "graph_model": (handle, P(c.Strings), new_handle),
        "label_counts_create": (new_handle,),
        "label_counts_add": (handle, P(c.Int32s), P(c.Int32s)),
        "score": (handle, P(c.ClassGroups), gives(c.Scores)),
        "plan_survey": (P(c.Strings), text, text, gives(c.Survey)),
        "segment_files": (handle, handle, P(c.SurveyFiles), text, P(c.SurveyOptions), gives(c.FileReports)),
        "write_preview": (handle, P(c.Strings), text, P(c.ReadOptions)),
        "suggest_cell": (handle, matrix, P(real)),
        "training_options_init": (P(c.TrainingOptions), c_size_t),
        "train": (handle, P(c.LabelledFiles), text, P(c.TrainingOptions), gives(c.TrainingResult)),
    }
    for name, arguments in with_status.items():
        _declare(name, c_int32, *arguments)
    for kind in ("context", "index", "cloud", "reader", "writer", "model", "graph", "label_counts"):
        _declare(kind + "_destroy", None, handle)
    _declare("free", None, c_void_p)
    _declare("version", text)
    _declare("last_error", text)
    _declare("graph_last", text, handle)


_declare_all()

VERSION: str = lib.kpconv_version().decode()


def decode(text: bytes) -> str:
    """Messages quote paths and files, which need not be UTF-8."""
    return text.decode(errors="replace")


def check(status: int) -> None:
    if status != 0:
        raise BY_STATUS.get(status, Error)(decode(lib.kpconv_last_error()))


class Handle(c_void_p):
    """Receives a handle from the library, and destroys it."""

    def __init__(self, destroy: Callable[[c_void_p], None]) -> None:
        self._destroy = destroy

    def close(self) -> None:
        self._destroy(self)
        self.value = None

    __del__ = close


class Unpicklable:
    """The owner of a handle whose contents cannot leave the library."""

    _instead_of_pickling: str

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"a {type(self).__name__} lives inside the kpconv library, and cannot be copied or pickled; "
            f"{self._instead_of_pickling}"
        )


@functools.cache
def _result_type(struct: Any) -> Any:
    members = {"_type_": struct, "__del__": lambda self, free=lib.kpconv_free: free(self)}
    return type(struct.__name__ + "Result", (POINTER(struct),), members)


def result(struct: Any) -> Any:
    """Receives a result from the library. It is freed once it and all parts of its `contents` are gone."""
    return _result_type(struct)()
