"""The Keras layer."""

import random
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from tensorflow import keras

from .. import _structs as c
from .._convolutions import EXTENT_PER_RADIUS, make_kernel_points
from .._values import choice, whole
from ._layers import convolve


@keras.utils.register_keras_serializable("kpconv")
class KPConv(keras.layers.Layer):
    """Rigid KPConv, called as `layer([queries, supports, table, features])`.

    The kernel points are spread for a search of `radius`, and `extent` defaults to 0.48 of that.
    """

    def __init__(
        self,
        filters: int,
        radius: float,
        extent: float | None = None,
        *,
        kernel_size: int = 15,
        influence: str = "linear",
        aggregation: str = "sum",
        fixed: str = "center",
        use_bias: bool = False,
        count_normalized: bool = False,
        kernel_initializer: Any = "glorot_uniform",
        kernel_regularizer: Any = None,
        **options: Any,
    ) -> None:
        # Mixed precision must not round the positions.
        super().__init__(**options | {"autocast": False})
        # This keeps `jit_compile="auto"` away from XLA, which cannot call Python.
        self.supports_jit = False
        choice(influence, "influence", c.INFLUENCE)
        choice(aggregation, "aggregation", c.AGGREGATION)
        choice(fixed, "fixed", c.FIXED_POINTS)
        self.filters, self.kernel_size = whole(filters, "filters", 1), whole(kernel_size, "kernel_size", 1)
        self.radius, self.extent = (
            float(radius),
            float(EXTENT_PER_RADIUS * radius if extent is None else extent),
        )
        self.influence, self.aggregation, self.fixed = influence, aggregation, fixed
        self.use_bias, self.count_normalized = use_bias, count_normalized
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)

    def build(self, input_shape: Sequence[Any]) -> None:
        if len(input_shape) != 4 or len(input_shape[3]) != 2 or input_shape[3][1] is None:
            raise ValueError(
                "KPConv takes the list [queries, supports, table, features], with features [N, C] of a "
                f"known C, but was given the shapes {input_shape}"
            )
        # Python's generator is the one that Keras seeds its own initialisers from.
        spread = make_kernel_points(
            self.kernel_size, self.radius, seed=random.getrandbits(31), fixed=self.fixed
        )
        self.kernel = self.add_weight(
            name="kernel",
            shape=(self.kernel_size, input_shape[3][1], self.filters),
            initializer=self.kernel_initializer,
            regularizer=self.kernel_regularizer,
            autocast=False,
        )
        self.bias = (
            self.add_weight(name="bias", shape=(self.filters,), initializer="zeros", autocast=False)
            if self.use_bias
            else None
        )
        self.kernel_points = self.add_weight(
            name="kernel_points",
            shape=spread.shape,
            dtype="float32",
            initializer=keras.initializers.Constant(spread),
            trainable=False,
            autocast=False,
        )

    def call(self, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
        queries, supports, table, features = inputs
        result = convolve(
            queries,
            supports,
            table,
            features,
            self.kernel_points,
            self.kernel,
            self.extent,
            self.influence,
            self.aggregation,
            bias=self.bias,
            count_normalized=self.count_normalized,
        )
        return tf.cast(result, self.compute_dtype)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[int | None, int]:
        return input_shape[0][0], self.filters

    def get_config(self) -> dict[str, Any]:
        plain = (
            "filters",
            "radius",
            "extent",
            "kernel_size",
            "influence",
            "aggregation",
            "fixed",
            "use_bias",
            "count_normalized",
        )
        return {
            **super().get_config(),
            **{name: getattr(self, name) for name in plain},
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
            "kernel_regularizer": keras.regularizers.serialize(self.kernel_regularizer),
        }
