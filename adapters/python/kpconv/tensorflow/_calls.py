"""Runs the package's NumPy calls as TensorFlow ops."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from .._context import pool
from .._spaces import NumPySpace

# Anything that `tf.convert_to_tensor` takes.
TensorLike = Any

_POSITIONS = ("points", "queries", "supports", "kernel_points")
_INTEGERS = (
    "table",
    "inverse",
    "labels",
    "lengths",
    "query_lengths",
    "support_lengths",
    "max_neighbors",
    "k",
)
_SCALARS = ("cell", "radius", "extent", "repulse_extent")
_VALUES = ("features", "weights", "bias", "offsets", "attention")


def tensors(**given: TensorLike) -> dict[str, tf.Tensor]:
    """Leaves out None, and refuses a wrong type while a graph is still being built.

    The exceptions are the built-in ones, since `tf.function` turns any other into a StagingError.
    """
    return {name: _tensor(name, value) for name, value in given.items() if value is not None}


def _type_hint(name: str, value: TensorLike) -> tf.DType | None:
    if name in _INTEGERS or (name in _POSITIONS and isinstance(value, np.ndarray)):
        return None
    # TensorFlow would round Python floats to float32, which moves map coordinates and the borders of cells.
    return tf.float64 if name in _SCALARS + _POSITIONS else tf.float32


def _tensor(name: str, value: TensorLike) -> tf.Tensor:
    if isinstance(value, tf.RaggedTensor):
        raise TypeError(f"{name} is ragged; pass its .flat_values, with .row_lengths() as the lengths")
    tensor = tf.convert_to_tensor(value, dtype_hint=_type_hint(name, value))
    if name in _INTEGERS and not tensor.dtype.is_integer:
        raise TypeError(f"{name} must hold integers, not {tensor.dtype.name}; convert it with tf.cast")
    if name in _POSITIONS and tensor.dtype not in (tf.float32, tf.float64):
        raise TypeError(
            f"{name} must be float32 or float64, not {tensor.dtype.name}; under mixed precision, pass "
            "positions only through layers with dtype='float32' or autocast=False"
        )
    if name in _POSITIONS and not tensor.shape.is_compatible_with([None, 3]):
        raise ValueError(
            f"{name} must have the shape [N, 3], but has {tensor.shape}; stack the clouds of a batch"
        )
    if name in _VALUES and not tensor.dtype.is_floating:
        raise TypeError(f"{name} must hold floats, not {tensor.dtype.name}; convert it with tf.cast")
    return tf.cast(tensor, tf.float32) if name in _VALUES else tensor


def size(tensor: tf.Tensor, axis: int) -> int | None:
    """None where the graph does not know it."""
    known: int | None = tensor.shape[axis] if tensor.shape.rank else None
    return known


def call(
    name: str,
    compute: Callable[..., Sequence[Any]],
    inputs: Mapping[str, tf.Tensor],
    results: Sequence[tf.TensorSpec],
) -> list[tf.Tensor]:
    """`compute` takes the inputs by name, as NumPy arrays or Python numbers, and a `device`."""
    space = NumPySpace(pool("cpu", tf.config.threading.get_intra_op_parallelism_threads()))
    # The graph keeps `run`, which must not keep the graph's tensors in turn.
    names = list(inputs)

    def run(*arrays: Any) -> list[Any]:
        values = [array.item() if np.ndim(array) == 0 else array for array in arrays]
        return list(compute(**dict(zip(names, values, strict=True)), device=space))

    types = [result.dtype for result in results]
    outputs = tf.nest.flatten(tf.numpy_function(run, list(inputs.values()), types, stateful=False, name=name))
    for output, result in zip(outputs, results, strict=True):
        output.set_shape(result.shape)
    return list(outputs)


def layer(
    name: str,
    forward: Callable[..., Any],
    backward: Callable[..., Any],
    inputs: Mapping[str, tf.Tensor],
    shape: Sequence[int | None],
    **options: Any,
) -> tf.Tensor:
    """One float32 result. `backward` also takes `gradient`, and gives an attribute for each learned input."""
    learned = [key for key in inputs if key in _VALUES]
    fixed = {key: tensor for key, tensor in inputs.items() if key not in _VALUES}

    def gradients(**arrays: Any) -> list[Any]:
        found = backward(**arrays, **options)
        return [getattr(found, key) for key in learned]

    @tf.custom_gradient
    def differentiable(*values: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], list[tf.Tensor]]]:
        given = fixed | dict(zip(learned, values, strict=True))

        def differentiate(gradient: tf.Tensor) -> list[tf.Tensor]:
            results = [tf.TensorSpec(value.shape) for value in values]
            # The gradient of a gather comes as slices.
            return call(
                f"{name}_backward", gradients, given | {"gradient": tf.convert_to_tensor(gradient)}, results
            )

        return call(name, lambda **arrays: [forward(**arrays, **options)], given, [tf.TensorSpec(shape)])[
            0
        ], differentiate

    return differentiable(*(inputs[key] for key in learned))
