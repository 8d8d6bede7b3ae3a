"""Keeps a layer's kernel points through what PyTorch does to a module."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from .._spaces import Floats


def _reset(module: nn.Module) -> None:
    if hasattr(module, "reset_parameters"):
        module.reset_parameters()


class KernelPointModule(nn.Module):
    """A subclass registers the result of `_first_kernel_points` as `kernel_points`."""

    def _first_kernel_points(self, spread: Floats) -> Tensor:
        # A tensor would lose its values on the meta device, and in `to_empty`.
        self._spread = spread.tolist()
        return torch.tensor(spread)

    def _reset_kernel_points_and_children(self) -> None:
        with torch.no_grad():
            self.kernel_points.copy_(torch.tensor(self._spread, dtype=torch.float32, device="cpu"))
        for child in self.children():
            child.apply(_reset)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """Kernel points follow the module to another device, but stay float32."""

        def convert(tensor: Tensor) -> Tensor:
            converted = fn(tensor)
            if tensor is self.kernel_points and converted.dtype != torch.float32:
                return tensor.to(converted.device, torch.float32)
            return converted

        return super()._apply(convert, recurse)
