"""Where arrays live. The operators see only a `Space`, so a framework's adapter can pass its own as `device`.

An element type is one of "float32", "float64", "int32" and "int64" or, for features,
"float16" and "bfloat16".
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
from ._library import Unpicklable, lib
from ._origins import Origins, fits_float32, local_points, map_origins
from ._values import real_array, typed_array

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
Shape = tuple[int, ...]

TYPE_CODES = {name: code for code, name in enumerate(c.TYPE)}


class Prepared(Unpicklable):
    """An array in the library's memory, which stands in for one of a space."""

    _instead_of_pickling = "prepare its array again"

    def __init__(self, matrix: c.Matrix, shape: Shape, space: "Space") -> None:
        self._matrix = matrix
        self._runner = space.runner
        self.shape = matrix.shape = shape

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        space = NumPySpace(self._runner)
        return np.asarray(Space.adopt(space, self._matrix, self.shape), dtype)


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

    def feature_element(self, features: Any) -> str:
        """The type in which the library gets these features."""
        return "float32"

    def origins(self, points: Any, name: str, lengths: c.Int64s | None) -> Origins | None:
        """What to subtract from each cloud, in a space that takes map coordinates."""
        return None

    def local_points(
        self, points: Any, name: str, origins: Origins | None, lengths: c.Int64s | None, scale: float
    ) -> c.Matrix:
        """`scale` is the radius, extent or cell that the call works at, or 0 if it has none."""
        return self.points(points, name)

    def positions(
        self, queries: Any, supports: Any, scale: float, options: c.SearchOptions | None = None
    ) -> tuple[c.Matrix, c.Matrix]:
        """For calls that read only differences between the two, within each cloud."""
        query_lengths = support_lengths = None
        if options is not None:
            query_lengths, support_lengths = options.query_lengths, options.support_lengths
        origins = self.origins(supports, "supports", support_lengths)
        of_supports = self.local_points(supports, "supports", origins, support_lengths, scale)
        if queries is supports and (
            origins is None
            or options is None
            or options.query_lengths.read() == options.support_lengths.read()
        ):
            return of_supports, of_supports
        return self.local_points(queries, "queries", origins, query_lengths, scale), of_supports

    def read(
        self, value: Any, name: str, form: str, ranks: Shape = (2,), element: str = "float32"
    ) -> c.Matrix:
        """The last axis gives the columns, but a 1-D array is one column. `form` is for the error."""
        if isinstance(value, Prepared) and value._runner is self.runner and len(value.shape) in ranks:
            return value._matrix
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
        return self.read(value, name, "[N, C]", element=self.feature_element(value))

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
        element = c.TYPE[matrix.type]
        array = self.empty(matrix.shape, element)
        return array, self.matrix(array, matrix.rows, matrix.cols, element)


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
        return "float32" if fits_float32(real_array(points, "points")) else "float64"

    def origins(self, points: Any, name: str, lengths: c.Int64s | None) -> Origins | None:
        return map_origins(real_array(points, name), lengths)

    def local_points(
        self, points: Any, name: str, origins: Origins | None, lengths: c.Int64s | None, scale: float
    ) -> c.Matrix:
        return self.points(local_points(real_array(points, name), name, origins, lengths, scale), name)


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
