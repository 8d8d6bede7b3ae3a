"""Shows tensors to the library where they are."""

import ctypes
import os
from typing import Any

import torch
from torch import Tensor

from .. import _structs as c
from .._context import Runner, pool
from .._errors import InvalidArgumentError, UnsupportedError
from .._spaces import TYPE_CODES, Shape, Space

SIXTEEN_BITS = {torch.float16: "float16", torch.bfloat16: "bfloat16"}
POSITIONS = ("points", "queries", "supports", "kernel_points")


def _find_openmp() -> int | None:
    """The entry to the runtime that PyTorch itself is linked with, if it has one."""
    entry = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    return None if entry is None else ctypes.cast(entry, ctypes.c_void_p).value


_openmp = _find_openmp()


def _forget_openmp() -> None:
    """In a forked child, GCC's runtime would wait for its parent's threads."""
    global _openmp
    _openmp = None


os.register_at_fork(after_in_child=_forget_openmp)


def host_runner() -> Runner:
    return pool("cpu", torch.get_num_threads(), openmp_parallel=_openmp)


def _runner_of(device: torch.device) -> Runner:
    if device.type == "cpu":
        return host_runner()
    if device.type == "cuda":
        stream = torch.cuda.current_stream(device).cuda_stream
        return pool(f"cuda:{device.index}", cuda_stream=stream, defer_table_checks=True)
    raise UnsupportedError(
        f"kpconv.torch runs on cpu and cuda, not on {device}; move the tensors with .cpu()"
    )


def check_device(value: Tensor, name: str, first: torch.device) -> None:
    if value.device != first:
        raise InvalidArgumentError(
            f"{name} is on {value.device}, but the first tensor is on {first}; "
            "move all tensors and the module to one device with .to(device)"
        )


def _type_advice(name: str, found: torch.dtype, element: str) -> str:
    if element == "int32":
        return "convert it with .int()"
    if name in POSITIONS and found == torch.float64:
        return "subtract a nearby origin from map coordinates, then convert with .float()"
    if name in POSITIONS and found.is_floating_point:
        return (
            "positions need that precision, so keep them out of .half() and transform them outside autocast"
        )
    return "convert it with .float()"


class TensorSpace(Space):
    """One device's tensors, with PyTorch's present thread count or stream. So it serves one call."""

    def __init__(self, device: torch.device) -> None:
        super().__init__(_runner_of(device))
        self._device = device
        self._memory = c.MEMORY.index("host" if device.type == "cpu" else "device")

    def convert(self, value: Tensor, name: str, element: str) -> Tensor:
        check_device(value, name, self._device)
        if value.dtype != getattr(torch, element):
            advice = _type_advice(name, value.dtype, element)
            raise TypeError(f"{name} must be torch.{element}, not {value.dtype}; {advice}")
        if value.layout != torch.strided:
            raise TypeError(f"{name} must be a dense tensor; convert it with .to_dense()")
        return value

    def matrix(self, array: Tensor, rows: int, cols: int, element: str) -> c.Matrix:
        stride = cols
        if not array.is_contiguous():
            array = array.reshape(rows, cols)
            stride = array.stride(0)
            if stride < cols or (cols > 1 and array.stride(1) != 1):
                array, stride = array.contiguous(), cols
        matrix = c.Matrix(array.data_ptr(), rows, cols, stride, TYPE_CODES[element], self._memory)
        matrix.owner = array
        return matrix

    def empty(self, shape: Shape, element: str) -> Tensor:
        return torch.empty(shape, dtype=getattr(torch, element), device=self._device)

    def feature_element(self, features: Tensor) -> str:
        return SIXTEEN_BITS.get(features.dtype, "float32")

    def subsampling_element(self, points: Any) -> str:
        return "float64" if points.dtype == torch.float64 and points.is_cpu else "float32"
