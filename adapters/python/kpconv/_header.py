"""Generates the ctypes binding from kpconv.h, so that no declaration is written twice.

It reads the forms that the header uses: structs, opaque handles, `int32_t` enumerations, callbacks and
functions. A test has the compiler check each struct's layout.
"""

import ctypes
import re
from collections.abc import Callable
from typing import Any

Members = list[tuple[str, Any]]

_DECLARATION = re.compile(
    r"typedef struct (?P<struct>\w+) \{(?P<members>[^}]*)\}"
    r"|typedef struct (?P<handle>\w+) \w+;"
    r"|typedef int32_t (?P<enum>\w+);\s*enum \{(?P<constants>[^}]*)\}"
    r"|typedef (?P<callback>\w+ \(\*[^;]*);"
    r"|KPCONV_API (?P<function>[^(;]*)\((?P<parameters>[^;]*)\);"
)


def python_name(name: str) -> str:
    """`kpconv_some_name` is `SomeName`."""
    return "".join(word.capitalize() for word in name.removeprefix("kpconv_").split("_"))


class Binding:
    """`make_struct(name, members)` gives the class of a struct."""

    def __init__(self, header: str, make_struct: Callable[[str, Members], type]) -> None:
        self.structs: dict[str, type] = {}
        self.callbacks: dict[str, Any] = {}  # By the name of their member or typedef.
        self.enumerations: dict[str, tuple[str, ...]] = {}  # Each constant's last word, by its number.
        self.functions: dict[str, tuple[Any, list[Any]]] = {}  # The result and the parameters.
        self._types: dict[str, Any] = {
            "void": None,
            "void*": ctypes.c_void_p,
            "char*": ctypes.c_char_p,
            "double": ctypes.c_double,
            "int32_t": ctypes.c_int32,
            "int64_t": ctypes.c_int64,
            "uint32_t": ctypes.c_uint32,
            "uint64_t": ctypes.c_uint64,
            "size_t": ctypes.c_size_t,
        }
        for found in _DECLARATION.finditer(re.sub(r"//.*|\bconst\b", "", header)):
            if name := found["struct"]:
                members = [self._declared(text) for text in found["members"].split(";")[:-1]]
                self.structs[name] = self._types[name] = make_struct(python_name(name), members)
            elif name := found["handle"]:
                self._types[name + "*"] = ctypes.c_void_p
            elif name := found["enum"]:
                self._types[name] = ctypes.c_int32
                self.enumerations[name] = tuple(re.findall(r"_([a-z\d]+) = \d", found["constants"].lower()))
            elif found["callback"]:
                name, self._types[name] = self._declared(found["callback"])
            else:
                name, result = self._declared(found["function"])
                self.functions[name] = (result, self._parameters(found["parameters"]))

    def _type(self, text: str) -> Any:
        name = "".join(text.split())
        if name not in self._types and name.endswith("*"):
            return ctypes.POINTER(self._type(name[:-1]))
        return self._types[name]

    def _parameters(self, text: str) -> list[Any]:
        return [] if text == "void" else [self._declared(part)[1] for part in text.split(",")]

    def _declared(self, text: str) -> tuple[str, Any]:
        """The name and the type in `double* name` or `void (*name)(double x)`."""
        if "(" in text:
            result, name, _, parameters, _ = re.split(r"\(\*?|\)", text)
            self.callbacks[name] = ctypes.CFUNCTYPE(self._type(result), *self._parameters(parameters))
            return name, self.callbacks[name]
        kind, name = text.replace("*", "* ").rsplit(maxsplit=1)
        return name, self._type(kind)
