"""Arguments that are prepared once for many calls."""

from numpy.typing import ArrayLike

from . import _structs as c
from ._library import lib, result
from ._spaces import Device, Prepared, space_of
from ._values import whole


class NeighborTable(Prepared):
    """A copy of a table on a device, checked against `support_count` supports. Pass it as any call's `table`:
    it is not checked again, and backward calls reverse it only once."""

    def __init__(self, table: ArrayLike, support_count: int, *, device: Device = "cpu") -> None:
        space, made = space_of(device), result(c.Matrix)
        given = space.table(table)
        space.call(lib.kpconv_prepare_table, given, whole(support_count, "support_count"), made)
        super().__init__(made.contents, given.shape, space)


class PackedWeights(Prepared):
    """A copy of `[K, Cin, Cout]` or `[Cin, Cout]` weights on a device, also in the layout of its GEMM. Pass
    it as the `weights` of `convolve`, `convolve_deformable` or `linear`, which then do not pack them."""

    def __init__(self, weights: ArrayLike, *, device: Device = "cpu") -> None:
        space, made = space_of(device), result(c.Matrix)
        given = space.read(weights, "weights", "[K, Cin, Cout] or [Cin, Cout]", (2, 3))
        space.call(lib.kpconv_pack_weights, given, given.shape[0] if len(given.shape) == 3 else 1, made)
        super().__init__(made.contents, given.shape, space)
