"""The types of kpconv.h, by the names that Python gives them.

`kpconv_some_name` is the struct `SomeName`, or the enumeration `SOME_NAME`: a tuple of its choices. The type
of a callback `on_event` is `OnEvent`.
"""

from ctypes import Structure, sizeof
from typing import TYPE_CHECKING, Any

from ._errors import InvalidArgumentError
from ._files import header_path
from ._header import Binding, Members, python_name


class Options(Structure):
    """A struct that starts with its size. Members given as None keep their value."""

    def __init__(self, **values: Any) -> None:
        self.size = sizeof(self)
        self.update(**values)

    def update(self, **values: Any) -> None:
        for name, value in values.items():
            if value is None:
                continue
            try:
                setattr(self, name, value)
            except TypeError:
                raise TypeError(f"{name} cannot be {value!r}") from None
            # ctypes drops the bits that do not fit.
            if isinstance(value, int) and getattr(self, name) != value:
                raise InvalidArgumentError(f"{name} cannot be {value}: it is out of range")


class List(Structure):
    """A pointer and a count."""

    @classmethod
    def of(cls, items: list[Any]) -> Any:
        pointer_type: Any = cls._fields_[0][1]
        return cls((pointer_type._type_ * len(items))(*items), len(items))

    def read(self) -> list[Any]:
        """Items that are structs keep this list, and so the result that holds it, alive."""
        items = self.items
        return [items[index] for index in range(self.count)]


def _make_struct(name: str, members: Members) -> type:
    names = [member for member, _ in members]
    base = Options if names[0] == "size" else List if names == ["items", "count"] else Structure
    # A matrix also holds what keeps its data alive, and the shape of the array that it views.
    slots = {"__slots__": ("owner", "shape")} if name == "Matrix" else {}
    return type(name, (base,), {"_fields_": members, **slots})


BINDING = Binding(header_path().read_text("utf-8"), _make_struct)

globals().update((python_name(name), kind) for name, kind in (BINDING.structs | BINDING.callbacks).items())
globals().update((name.removeprefix("kpconv_").upper(), it) for name, it in BINDING.enumerations.items())

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
