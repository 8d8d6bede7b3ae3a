"""Where arrays live. The operators see only a `Space`, so a framework's adapter can pass its own as `device`.

An element type is one of "float32", "float64", "int32" and "int64".
"""

import functools
import math
from abc import ABC, abstractmethod
from ctypes import addressof, c_char, pointer
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _structs as c
from ._context import Context, Runner, pool, runner_of
from ._errors import InvalidArgumentError
from ._library import lib
from ._values import real_array, typed_array

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
Shape = tuple[int, ...]

TYPE_CODES = {name: code for code, name in enumerate(c.TYPE)}

# From here on, neighbouring float32 values are about half a millimetre apart or more.
_FAR = 4096


class Space(ABC):
    """A kind of array, and the runner that can reach its memory."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.call = runner.call

    @abstractmethod
    def convert(self, value: Any, name: str, element: str) -> Any:
        """An array of this space and element type, with a `shape`, or an exception that says what to do."""

    @abstractmethod
    def matrix(self, array: Any, rows: int, cols: int, element: str) -> c.Matrix:
        """Views a converted array as `[rows, cols]`, or a copy if its layout does not fit. Sets `owner`."""

    @abstractmethod
    def empty(self, shape: Shape, element: str) -> Any:
        """A new dense array."""

    def adopt(self, matrix: c.Matrix, shape: Shape) -> NDArray[Any]:
        """An array with the values of a dense matrix that the library made."""
        array, target = self.output(shape, c.TYPE[matrix.type])
        target.rows, target.cols, target.stride = matrix.rows, matrix.cols, matrix.cols
        self.call(lib.kpconv_copy, matrix, target)
        return array

    def adopt_matrix(self, matrix: c.Matrix) -> NDArray[Any]:
        return self.adopt(matrix, (matrix.rows, matrix.cols))

    def subsampling_element(self, points: Any) -> str:
        """The type in which these points are subsampled."""
        return "float32"

    def positions(self, queries: Any, supports: Any) -> tuple[c.Matrix, c.Matrix]:
        """For calls that read only differences between the two."""
        of_supports = self.points(supports, "supports")
        return of_supports if queries is supports else self.points(queries, "queries"), of_supports

    def read(
        self, value: Any, name: str, form: str, ranks: Shape = (2,), element: str = "float32"
    ) -> c.Matrix:
        """The last axis gives the columns, but a 1-D array is one column. `form` is for the error."""
        array = self.convert(value, name, element)
        shape = array.shape
        if len(shape) not in ranks:
            raise InvalidArgumentError(f"{name} must have the shape {form}, but has {list(shape)}")
        if len(shape) == 2:
            matrix = self.matrix(array, shape[0], shape[1], element)
        else:
            cols = 1 if len(shape) == 1 else shape[-1]
            matrix = self.matrix(array, shape[0] * math.prod(shape[1:-1]), cols, element)
        matrix.shape = shape
        return matrix

    def points(self, value: Any, name: str, element: str = "float32") -> c.Matrix:
        return self.read(value, name, "[N, 3]", (2,), element)

    def features(self, value: Any, name: str = "features") -> c.Matrix:
        return self.read(value, name, "[N, C]")

    def table(self, value: Any) -> c.Matrix:
        return self.read(value, "table", "[M, H]", (1, 2), "int32")

    def column(self, value: Any, name: str) -> c.Matrix:
        return self.read(value, name, "[N]", (1, 2), "int32")

    def channels(self, value: Any, name: str) -> c.Matrix:
        """A value for each channel."""
        array = self.convert(value, name, "float32")
        if len(array.shape) != 1:
            raise InvalidArgumentError(f"{name} must have the shape [C], but has {list(array.shape)}")
        matrix = self.matrix(array, 1, array.shape[0], "float32")
        matrix.shape = array.shape
        return matrix

    def optional_channels(self, value: Any, name: str) -> c.Matrix | None:
        return None if value is None else self.channels(value, name)

    def output(self, shape: Shape, element: str = "float32") -> tuple[NDArray[Any], c.Matrix]:
        """A new array and its matrix, whose columns are the axes after the first."""
        array = self.empty(shape, element)
        return array, self.matrix(array, shape[0], math.prod(shape[1:]), element)

    def output_like(self, matrix: c.Matrix) -> tuple[Any, c.Matrix]:
        array = self.empty(matrix.shape, "float32")
        return array, self.matrix(array, matrix.rows, matrix.cols, "float32")


class _Exposed:
    """Shows NumPy a dense matrix in host memory, and keeps it and `owner` alive."""

    def __init__(self, matrix: c.Matrix, shape: Shape, owner: object, read_only: bool) -> None:
        self.kept = (matrix, owner)
        typestr = np.dtype(c.TYPE[matrix.type]).str
        self.__array_interface__ = {
            "version": 3,
            "shape": shape,
            "typestr": typestr,
            "data": (matrix.data, read_only),
        }


def numpy_view(matrix: c.Matrix, shape: Shape, owner: object = None, read_only: bool = False) -> NDArray[Any]:
    if 0 in shape:
        return np.empty(shape, c.TYPE[matrix.type])
    return np.asarray(_Exposed(matrix, shape, owner, read_only))


def map_origin(points: NDArray[Any]) -> NDArray[np.float64] | None:
    """A round position among points that lie too far out for float32, if they do."""
    if points.dtype.itemsize < 8 or points.shape[1:] != (3,) or len(points) == 0:
        return None
    sample = points[:: len(points) // 32 + 1]
    if np.abs(sample).max() < _FAR:
        return None
    sample = sample[np.isfinite(sample).all(axis=1)]
    if len(sample) == 0:
        return None
    middle = np.sort(sample, axis=0)[len(sample) // 2]
    return np.where(np.abs(middle) < _FAR, 0.0, np.round(middle / 1024) * 1024)


def moved(points: Any, name: str, origin: NDArray[np.float64] | None) -> Any:
    if origin is None:
        return points
    array = real_array(points, name)
    return array - origin if array.shape[1:] == (3,) else array


class NumPySpace(Space):
    convert = staticmethod(typed_array)

    def matrix(self, array: Any, rows: int, cols: int, element: str) -> c.Matrix:
        stride = cols
        flags = array.flags
        if not (flags.c_contiguous and flags.aligned):
            array = array.reshape(rows, cols)
            stride, rest = divmod(array.strides[0], array.itemsize)
            if (
                rest
                or stride < cols
                or not flags.aligned
                or (cols > 1 and array.strides[1] != array.itemsize)
            ):
                array, stride = array.copy(order="C"), cols
        try:
            # Three times as quick, but only for arrays that are dense, writable and not empty.
            address = addressof(c_char.from_buffer(array))
        except (TypeError, ValueError):
            address = array.ctypes.data
        matrix = c.Matrix(address, rows, cols, stride, TYPE_CODES[element])
        matrix.owner = array
        return matrix

    def empty(self, shape: Shape, element: str) -> Any:
        return np.empty(shape, element)

    def adopt(self, matrix: c.Matrix, shape: Shape) -> NDArray[Any]:
        return numpy_view(matrix, shape)

    def subsampling_element(self, points: Any) -> str:
        return "float32" if np.can_cast(real_array(points, "points").dtype, np.float32) else "float64"

    def positions(self, queries: Any, supports: Any) -> tuple[c.Matrix, c.Matrix]:
        same = queries is supports
        supports = real_array(supports, "supports")
        origin = map_origin(supports)
        supports = moved(supports, "supports", origin)
        return super().positions(supports if same else moved(queries, "queries", origin), supports)


Device = str | Context | Space


@functools.cache
def _pooled(device: str) -> NumPySpace:
    return NumPySpace(pool(device))


def _given_space(device: object) -> Space:
    if not isinstance(device, Space):
        raise TypeError(f'device must be a name such as "cpu", or a kpconv.Context, not {device!r}')
    return device


def space_of(device: Device) -> Space:
    if isinstance(device, str):
        return _pooled(device)
    return NumPySpace(runner_of(device)) if isinstance(device, Context) else _given_space(device)


def host() -> Space:
    """For calls that take no context."""
    return _pooled("cpu")


def optional(matrix: c.Matrix | None) -> Any:
    """A matrix as a member of an option struct."""
    return None if matrix is None else pointer(matrix)
