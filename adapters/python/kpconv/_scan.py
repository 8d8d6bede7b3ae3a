"""Running one model on scan after scan."""

import sys
from collections.abc import Callable, Iterable
from ctypes import c_int32, c_void_p
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _structs as c
from ._context import Context, Session, Turns, sole_runner_of
from ._errors import InvalidArgumentError
from ._library import Handle, Unpicklable, check, decode, lib, result
from ._model import Model
from ._spaces import TYPE_CODES, NumPySpace
from ._values import int64s, strings, whole


def _on_device(array: Any, name: str, element: str) -> c.Matrix | None:
    interface = getattr(array, "__cuda_array_interface__", None)
    if interface is None:
        return None
    shape = interface["shape"]
    rows, cols = (*shape, 1, 1)[:2]
    row_bytes, col_bytes = (*(interface.get("strides") or (4 * cols,)), 4)[:2]
    if np.dtype(interface["typestr"]) != element or len(shape) not in (1, 2):
        raise TypeError(f"{name} must be a vector or matrix of {element}")
    if (cols > 1 and col_bytes != 4) or row_bytes % 4 or (rows > 1 and row_bytes < 4 * cols):
        raise InvalidArgumentError(f"the values of a row of {name} must be adjacent; make it contiguous")
    stride = max(row_bytes // 4, cols)
    return c.Matrix(interface["data"][0], rows, cols, stride, TYPE_CODES[element], c.MEMORY.index("device"))


def _check_place(array: Any, name: str, device: str, stream: int | None) -> None:
    """A wrong GPU would fault, and a wrong stream would race."""
    place = getattr(array, "device", None)
    index = getattr(place, "index", getattr(place, "id", None))
    if not device.startswith("cuda") or (isinstance(index, int) and device != f"cuda:{index}"):
        raise InvalidArgumentError(f"{name} is on {place or 'a CUDA GPU'}, but the labeller runs on {device}")
    used = array.__cuda_array_interface__.get("stream")
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(array, torch.Tensor):
        used = torch.cuda.current_stream(place).cuda_stream
    # Both 0 and 1 are the default stream, with which the library's own keeps its order.
    if used is not None and (used or 1) != (stream or 1):
        raise InvalidArgumentError(f"{name} is used on another stream; give that as cuda_stream")


def _destroy_unless_exiting(labeller: c_void_p, exiting: Callable[[], bool] = sys.is_finalizing) -> None:
    """Its memory is freed on its stream, and by the exit a borrowed one may be gone."""
    if not exiting():
        lib.kpconv_scan_labeller_destroy(labeller)


class ScanLabeller(Unpicklable):
    """A model that is prepared for scans of up to `max_points`.

    `columns` names the floats of a row: "x", "y" and "z", then the fields that the model reads, with "" for
    one to pass over. By default those are the model's fields in its order. `level_points` limits the points
    of each level, which saves GPU memory. `force` takes fields on another scale than in training.
    `cuda_stream` is a `cudaStream_t` to queue the work on, such as PyTorch's `stream.cuda_stream`.
    """

    _instead_of_pickling = "pass its model, and prepare that where it is needed"

    def __init__(
        self,
        model: Model,
        max_points: int,
        columns: Iterable[str] = (),
        *,
        level_points: ArrayLike | None = None,
        force: bool = False,
        device: str | Context = "auto",
        precision: str = "standard",
        cuda_stream: int | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"model must be a kpconv.Model, not {type(model).__name__}")
        if isinstance(device, str):
            self._runner = Turns(lambda: Session(device, 0, precision, cuda_stream))
        elif precision == "standard" and cuda_stream is None:
            self._runner = sole_runner_of(device)
        else:
            raise InvalidArgumentError("a Context has its own precision and stream; name the device instead")
        self._space = NumPySpace(self._runner)
        options = c.ScanOptions(
            max_points=whole(max_points, "max_points"),
            columns=strings(columns, "columns"),
            level_points=int64s(level_points, "level_points"),
            force=bool(force),
        )
        info = result(c.ContextInfo)
        self._runner.call(lib.kpconv_context_describe, info)
        self._place = (decode(info.contents.device.id), cuda_stream)
        self._handle = Handle(
            lib.kpconv_scan_labeller_destroy if cuda_stream is None else _destroy_unless_exiting
        )
        self._runner.call(lib.kpconv_scan_labeller_create, model._handle, options, self._handle)

    def label(self, scan: Any, out: Any = None) -> Any:
        """Each point's class code, int32 `[N]`, or -1 where a value is not finite. Fills `out` if given.

        `scan` is float32 `[N, columns]`. Either may be a NumPy array or a CUDA array, such as a tensor, and
        is used in place. With `out` on the device, a recorded pass does not wait: after a fault all labels
        are -1, and `check` raises.
        """
        of_scan = _on_device(scan, "scan", "float32")
        if of_scan is None:
            if getattr(scan, "dtype", None) == np.float64:
                raise TypeError("scan must be float32; subtract a nearby origin from map coordinates first")
            of_scan = self._space.read(scan, "scan", "[N, columns]")
        if out is None:
            out = np.empty(of_scan.rows, np.int32)
        of_labels = _on_device(out, "out", "int32")
        if of_labels is None:
            is_vector = isinstance(out, np.ndarray) and out.dtype == np.int32 and out.ndim == 1
            of_labels = self._space.column(out, "out") if is_vector and out.flags.writeable else None
            # A copy would take the labels with it.
            if of_labels is None or (out.size > 0 and of_labels.data != out.ctypes.data):
                raise TypeError("out must be a writable int32 vector whose elements ascend in memory")
        for name, array, matrix in (("scan", scan, of_scan), ("out", out, of_labels)):
            if c.MEMORY[matrix.memory] == "device":
                _check_place(array, name, *self._place)
        self._runner.call_on(lib.kpconv_scan_labeller_label, self._handle, of_scan, of_labels)
        return out

    def check(self) -> None:
        """Waits for the last scan, and raises if it had a fault."""
        self._runner.call_on(lib.kpconv_scan_labeller_check, self._handle)

    @property
    def is_recorded(self) -> bool:
        """Whether a pass is one CUDA graph, with no allocation and no wait."""
        recorded = c_int32()
        check(lib.kpconv_scan_labeller_is_recorded(self._handle, recorded))
        return bool(recorded.value)
