"""Checks Python's values and turns them into the library's, where ctypes would be silent or obscure."""

import numbers
import operator
import os
from collections.abc import Iterable
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, cast, pointer
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _structs as c
from ._errors import InvalidArgumentError

PathLike = str | os.PathLike[str]

_DTYPES = {name: np.dtype(name) for name in c.TYPE if name != "bfloat16"}


def real(value: float, name: str) -> float:
    if not isinstance(value, (float, int, numbers.Real)):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    return float(value)


def real_pointer(value: float, name: str) -> Any:
    return pointer(c_double(real(value, name)))


def whole(value: int, name: str, least: int = 0) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None
    if not least <= number < 2**31:
        raise InvalidArgumentError(f"{name} must be from {least} to {2**31 - 1}, but is {number}")
    return number


def choice(value: str, name: str, choices: tuple[str, ...]) -> int:
    if value not in choices:
        raise InvalidArgumentError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


def _without_null(encoded: bytes, name: str) -> bytes:
    if b"\0" in encoded:
        raise InvalidArgumentError(f"{name} holds a null character")
    return encoded


def text(value: str, name: str) -> bytes:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not {type(value).__name__}")
    return _without_null(value.encode(), name)


def path_of(value: PathLike) -> bytes:
    return _without_null(os.fsencode(value), "the path")


def strings(values: Iterable[str], name: str) -> Any:
    if isinstance(values, str):
        raise TypeError(f"{name} must be a list of strings, such as [{values!r}]")
    return c.Strings.of([text(value, f"each of {name}") for value in values])


def real_array(value: ArrayLike, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        advice = "; for tensors, use kpconv.torch" if type(value).__module__.startswith("torch") else ""
        raise TypeError(f"{name} cannot be read as a NumPy array{advice} ({error})") from None
    if array.dtype.kind not in "biuf":
        found = type(value).__name__ if array.ndim == 0 else f"an array of {array.dtype}"
        raise TypeError(f"{name} must be an array of real numbers, not {found}")
    return array


def typed_array(value: ArrayLike, name: str, element: str) -> NDArray[Any]:
    """The array itself if it has that type. Floats are rounded, but integers must be exact."""
    dtype = _DTYPES[element]
    if type(value) is np.ndarray and value.dtype is dtype:
        return value
    array = real_array(value, name)
    if array.dtype == dtype:
        return array
    if element[0] == "f":
        return array.astype(dtype, "C")
    if array.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            converted = array.astype(dtype, "C")
    else:
        converted = array.astype(dtype, "C")
    if array.itemsize < dtype.itemsize and array.dtype.kind != "f":
        return converted
    wrong = converted != array
    if np.count_nonzero(wrong):
        raise InvalidArgumentError(
            f"{name} must hold integers that fit {element}, but holds {array[wrong][0]}"
        )
    return converted


def _number_list(kind: Any, element: str, item: Any, values: ArrayLike | None, name: str) -> Any:
    if values is None:
        return None
    array = typed_array(values, name, element)
    if array.ndim == 0 or array.size != len(array):
        raise InvalidArgumentError(f"{name} must be a list of numbers, but has the shape {list(array.shape)}")
    return kind(cast(c_char_p(array.tobytes()), POINTER(item)), array.size)


def int32s(values: ArrayLike | None, name: str) -> Any:
    return _number_list(c.Int32s, "int32", c_int32, values, name)


def int64s(values: ArrayLike | None, name: str) -> Any:
    return _number_list(c.Int64s, "int64", c_int64, values, name)


def doubles(values: ArrayLike | None, name: str) -> Any:
    return _number_list(c.Doubles, "float64", c_double, values, name)
