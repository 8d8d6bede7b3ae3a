"""Loads the library and declares the functions of kpconv.h."""

import functools
import os
from collections.abc import Callable
from ctypes import CDLL, POINTER, c_void_p
from typing import Any, NoReturn

from . import _structs as c
from ._errors import BY_STATUS, Error
from ._files import packaged_file

_PATH = os.environ.get("KPCONV_LIBRARY") or str(packaged_file("lib/libkpconv.so.0"))


def _unusable(problem: object) -> ImportError:
    advice = "install the package again, or set KPCONV_LIBRARY to the path of a libkpconv.so of its version"
    return ImportError(f"kpconv cannot load its library ({problem}); {advice}", path=_PATH)


try:
    lib = CDLL(_PATH)
except OSError as error:
    raise _unusable(error) from None


for _name, (_result, _parameters) in c.BINDING.functions.items():
    if not hasattr(lib, _name):
        raise _unusable(f"{_PATH} has no {_name}")
    getattr(lib, _name).restype, getattr(lib, _name).argtypes = _result, _parameters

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
