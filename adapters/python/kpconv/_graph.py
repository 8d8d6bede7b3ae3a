"""Building a network layer by layer."""

from collections.abc import Iterable
from typing import Any

from numpy.typing import ArrayLike

from . import _structs as c
from ._errors import InvalidArgumentError
from ._layers import Norm
from ._library import Handle, Unpicklable, check, decode, lib
from ._model import Model
from ._model_info import Classes, Features, class_list, feature_list
from ._spaces import host
from ._values import choice, doubles, int32s, real, real_pointer, strings, text, whole


def _kernel(kernel_points: Any, weights: Any, depthwise: bool = False) -> tuple[c.Matrix, c.Matrix]:
    of_points = host().read(kernel_points, "kernel_points", "[K, 3]")
    if depthwise:
        return of_points, host().read(weights, "weights", "[K, C]")
    of_weights = host().read(weights, "weights", "[K, Cin, Cout]", (3,))
    if of_weights.shape[0] != of_points.rows:
        needed = f"[{of_points.rows}, Cin, Cout]"
        raise InvalidArgumentError(f"weights must have the shape {needed}, but has {list(of_weights.shape)}")
    return of_points, of_weights


def _convolution(
    radius: float, extent: float, strided: bool, influence: str, aggregation: str = "sum", **rest: Any
) -> c.GraphConvolution:
    return c.GraphConvolution(
        radius=real(radius, "radius"),
        extent=real(extent, "extent"),
        strided=bool(strided),
        influence=choice(influence, "influence", c.INFLUENCE),
        aggregation=choice(aggregation, "aggregation", c.AGGREGATION),
        **rest,
    )


class Graph(Unpicklable):
    """Each method adds a layer that reads earlier ones, and returns its name: `name`, or one that it makes
    up.

    `cells` holds each level's cell size. `task` is "features", "segmentation" or "classification". A `radius`
    of infinity takes the nearest points at any distance, and needs `neighbor_limits`. A `strided` convolution
    gives one level coarser. Tensors are copied.
    """

    _instead_of_pickling = "pass the result of its model(), which can be pickled"

    input = "input"

    def __init__(
        self,
        cells: ArrayLike,
        task: str = "features",
        *,
        neighbor_limits: ArrayLike | None = None,
        features: Features = ("1",),
        classes: Classes | None = None,
        input_radius: float = 0,
    ) -> None:
        options = c.GraphOptions(
            task=choice(task, "task", c.TASK),
            cells=doubles(cells, "cells"),
            neighbor_limits=int32s(neighbor_limits, "neighbor_limits"),
            features=feature_list(features),
            classes=class_list(classes),
            input_radius=input_radius,
        )
        self._handle = Handle(lib.kpconv_graph_destroy)
        check(lib.kpconv_graph_create(options, self._handle))

    def _add(self, function: Any, name: str, x: str, *arguments: Any) -> str:
        check(function(self._handle, text(x, "a layer's input"), *arguments, text(name, "name")))
        return decode(lib.kpconv_graph_last(self._handle))

    def convolve(
        self,
        x: str,
        kernel_points: ArrayLike,
        weights: ArrayLike,
        radius: float,
        extent: float,
        *,
        strided: bool = False,
        influence: str = "linear",
        aggregation: str = "sum",
        count_normalized: bool = False,
        name: str = "",
    ) -> str:
        """Rigid KPConv, with `weights [K, Cin, Cout]`."""
        options = _convolution(
            radius, extent, strided, influence, aggregation, count_normalized=bool(count_normalized)
        )
        return self._add(lib.kpconv_graph_convolve, name, x, *_kernel(kernel_points, weights), options)

    def convolve_deformable(
        self,
        x: str,
        offsets: str,
        kernel_points: ArrayLike,
        weights: ArrayLike,
        radius: float,
        extent: float,
        *,
        strided: bool = False,
        influence: str = "linear",
        aggregation: str = "sum",
        repulse_extent: float = 1.2,
        fitting_power: float = 1,
        name: str = "",
    ) -> str:
        """The layer `offsets` has 3K channels, or 4K with modulations. `fitting_power` weighs the
        regulariser."""
        options = _convolution(
            radius,
            extent,
            strided,
            influence,
            aggregation,
            repulse_extent=real_pointer(repulse_extent, "repulse_extent"),
            fitting_power=real_pointer(fitting_power, "fitting_power"),
        )
        arguments = (text(offsets, "offsets"), *_kernel(kernel_points, weights), options)
        return self._add(lib.kpconv_graph_convolve_deformable, name, x, *arguments)

    def convolve_depthwise(
        self,
        x: str,
        kernel_points: ArrayLike,
        weights: ArrayLike,
        radius: float,
        extent: float,
        *,
        attention: str = "",
        strided: bool = False,
        influence: str = "linear",
        name: str = "",
    ) -> str:
        """KPConvD, with `weights [K, C]`. A layer `attention`, with K * P channels, makes it KPConvX."""
        kernel, options = (
            _kernel(kernel_points, weights, depthwise=True),
            _convolution(radius, extent, strided, influence),
        )
        return self._add(
            lib.kpconv_graph_convolve_depthwise, name, x, text(attention, "attention"), *kernel, options
        )

    def linear(self, x: str, weights: ArrayLike, *, name: str = "") -> str:
        return self._add(lib.kpconv_graph_linear, name, x, host().read(weights, "weights", "[Cin, Cout]"))

    def bias(self, x: str, values: ArrayLike, *, name: str = "") -> str:
        return self._add(lib.kpconv_graph_bias, name, x, host().channels(values, "values"))

    def batch_norm(
        self,
        x: str,
        mean: ArrayLike,
        variance: ArrayLike,
        weights: ArrayLike,
        bias: ArrayLike,
        epsilon: float = 1e-5,
        *,
        momentum: float = 0.02,
        name: str = "",
    ) -> str:
        """`mean` and `variance` are the running ones, which a training step moves by the share `momentum`."""
        moments = (
            host().channels(mean, "mean"),
            host().channels(variance, "variance"),
            real(momentum, "momentum"),
        )
        return self._add(
            lib.kpconv_graph_batch_norm, name, x, *moments, Norm(host(), weights, bias, epsilon).options
        )

    def group_norm(
        self,
        x: str,
        groups: int,
        weights: ArrayLike,
        bias: ArrayLike,
        epsilon: float = 1e-5,
        *,
        name: str = "",
    ) -> str:
        options = Norm(host(), weights, bias, epsilon).options
        return self._add(lib.kpconv_graph_group_norm, name, x, whole(groups, "groups"), options)

    def leaky_relu(self, x: str, negative_slope: float = 0.1, *, name: str = "") -> str:
        return self._add(lib.kpconv_graph_leaky_relu, name, x, real(negative_slope, "negative_slope"))

    def add(self, a: str, b: str, *, name: str = "") -> str:
        return self._add(lib.kpconv_graph_add, name, a, text(b, "a layer's input"))

    def concat(self, a: str, b: str, *, name: str = "") -> str:
        return self._add(lib.kpconv_graph_concat, name, a, text(b, "a layer's input"))

    def max_pool(self, x: str, radius: float, padding: str = "zero", *, name: str = "") -> str:
        """One level coarser: the maximum within a radius."""
        return self._add(
            lib.kpconv_graph_max_pool, name, x, real(radius, "radius"), choice(padding, "padding", c.PADDING)
        )

    def cell_pool(self, x: str, *, name: str = "") -> str:
        """One level coarser: the maximum over the members of each cell."""
        return self._add(lib.kpconv_graph_cell_pool, name, x)

    def nearest_upsample(self, x: str, *, name: str = "") -> str:
        """One level finer: a copy from the nearest coarse point."""
        return self._add(lib.kpconv_graph_nearest_upsample, name, x)

    def cell_upsample(self, x: str, *, name: str = "") -> str:
        """One level finer: a copy from each point's own cell."""
        return self._add(lib.kpconv_graph_cell_upsample, name, x)

    def global_average(self, x: str, *, name: str = "") -> str:
        return self._add(lib.kpconv_graph_global_average, name, x)

    def model(self, outputs: Iterable[str] = ()) -> Model:
        """A model of the layers so far, which offers `outputs`. The last layer gives the logits."""
        model = Model._empty()
        check(lib.kpconv_graph_model(self._handle, strings(outputs, "outputs"), model._handle))
        return model
