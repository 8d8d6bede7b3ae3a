"""KPConv-PyTorch's own interface: its two C++ extensions, which need only NumPy here, and its layer."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from typing import TYPE_CHECKING, Any

from ._extensions import batch_query, subsample, subsample_batch

if TYPE_CHECKING:
    from ._blocks import CountNormalizedKPConv as CountNormalizedKPConv
    from ._blocks import KPConv as KPConv
    from ._blocks import closest_pool as closest_pool
    from ._blocks import max_pool as max_pool

# Without the names that need PyTorch, which `import *` would load.
__all__ = ["batch_query", "install", "subsample", "subsample_batch"]

_EXTENSIONS = ("cpp_wrappers.cpp_subsampling.grid_subsampling", "cpp_wrappers.cpp_neighbors.radius_neighbors")


def __getattr__(name: str) -> Any:
    if name not in ("KPConv", "CountNormalizedKPConv", "closest_pool", "max_pool"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # This says what to do if PyTorch is missing.
    importlib.import_module("..torch", __name__)
    # A fork imports our layer over its own, which is then still there to compare with.
    own = sys._getframe(1).f_globals.get("KPConv") if name == "KPConv" else None
    if isinstance(own, type) and hasattr(own, "forward"):
        return importlib.import_module("._forks", __name__).replacement_for(own)
    return getattr(importlib.import_module("._blocks", __name__), name)


def _register(name: str, module: Any) -> None:
    sys.modules[name] = module
    parent, _, child = name.rpartition(".")
    if not parent:
        return
    # Where a fork still has the folder, whatever else it keeps there stays importable.
    try:
        importlib.import_module(parent)
    except ModuleNotFoundError as error:
        if not f"{parent}.".startswith(f"{error.name}."):
            raise
        _register(parent, importlib.util.module_from_spec(ModuleSpec(parent, None, is_package=True)))
    setattr(sys.modules[parent], child, module)


def install() -> None:
    """From now on, importing either extension of `cpp_wrappers` gives this module."""
    for name in _EXTENSIONS:
        _register(name, sys.modules[__name__])
