"""Registers the package's NumPy-style calls as custom ops. They run on tensors through a `TensorSpace`."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._errors import OutOfMemoryError
from ._space import POSITIONS, SIXTEEN_BITS, TensorSpace, check_device

Lengths = Tensor | Sequence[int]

# A CUDA graph cannot record a first call's checks, nor the upload of lengths. The tag came with PyTorch 2.8.
_OPTIONS = {"tags": (torch.Tag.cudagraph_unsafe,)} if hasattr(torch.Tag, "cudagraph_unsafe") else {}

_COUNTS = ("lengths", "query_lengths", "support_lengths", "starts")
_INDICES = ("table", "inverse")


class TorchOutOfMemoryError(OutOfMemoryError, torch.cuda.OutOfMemoryError):
    """Code that retries with a smaller batch catches PyTorch's class."""


def _prepared(name: str, value: Any, typed: bool) -> Any:
    """Makes the conversions that lose nothing. `TensorSpace` refuses any type that is still wrong."""
    if name in _COUNTS:
        return torch.as_tensor(value)
    if not isinstance(value, Tensor):
        raise TypeError(
            f"{name} must be a tensor, not {type(value).__name__}; convert it with torch.as_tensor"
        )
    if name in POSITIONS:
        return value.detach() if value.requires_grad else value
    if name not in _INDICES:
        return value.float() if value.dtype in SIXTEEN_BITS and not (typed and name == "features") else value
    if value.dtype == torch.int64:
        # An index that wrapped round could pass for a valid one.
        return value.clamp(-(2**31), 2**31 - 1).int()
    return value.int() if value.dtype in (torch.uint8, torch.int8, torch.int16) else value


class Operator:
    """The op `kpconv::name`. `fake` takes its parameters by name, and `compute` those and a `device`.

    A `typed` one takes 16-bit features as they are.
    """

    def __init__(
        self,
        name: str,
        parameters: str,
        results: str,
        compute: Callable[..., Any],
        fake: Callable[..., Any],
        typed: bool = False,
    ) -> None:
        self._typed = typed
        declared = [parameter.split() for parameter in parameters.split(",")]
        self.names = [name for _, name in declared]
        self._kinds = [kind for kind, _ in declared]
        self._compute, self._fake = compute, fake
        # Older versions of PyTorch would try to compile the kernel itself after a graph break.
        kernel = torch.compiler.disable(self._run)
        self.definition = torch.library.custom_op(
            f"kpconv::{name}", kernel, mutates_args=(), schema=f"({parameters}) -> {results}", **_OPTIONS
        )
        self.definition.register_fake(self._run_fake)
        self.op = getattr(torch.ops.kpconv, name).default

    def __call__(self, *values: Any) -> Any:
        prepared = [
            _prepared(name, value, self._typed)
            if kind == "Tensor" or (kind == "Tensor?" and value is not None)
            else value
            for kind, name, value in zip(self._kinds, self.names, values, strict=False)
        ]
        return self.op(*prepared)

    def _by_name(self, values: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self.names, values, strict=True))

    def _run_fake(self, *values: Any) -> Any:
        arguments = self._by_name(values)
        # One meta tensor brings a call here, which must not give uninitialised memory for the real ones.
        for name, value in arguments.items():
            if isinstance(value, Tensor) and name not in _COUNTS:
                check_device(value, name, values[0].device)
        return self._fake(**arguments)

    def _run(self, *values: Any) -> Any:
        arguments = self._by_name(values)
        for name in _COUNTS:
            if arguments.get(name) is not None:
                arguments[name] = arguments[name].tolist()
        try:
            return self._compute_on(values[0].device, arguments)
        except OutOfMemoryError as error:
            raise TorchOutOfMemoryError(*error.args) from None

    def _compute_on(self, device: torch.device, arguments: dict[str, Any]) -> Any:
        space = TensorSpace(device)
        try:
            return self._compute(**arguments, device=space)
        except OutOfMemoryError:
            if device.type != "cuda":
                raise
        # The library's scratch memory comes from the driver, and PyTorch keeps what its tensors have freed.
        torch.cuda.empty_cache()
        return self._compute(**arguments, device=space)


class Layer(Operator):
    """An op that gives `[rows, channels]`, with the op `kpconv::name_backward` for its gradients.

    `backward` also takes `gradient` and `wanted`, and gives an attribute for each name in `wanted`.
    """

    def __init__(
        self,
        name: str,
        parameters: str,
        forward: Callable[..., Any],
        backward: Callable[..., Any],
        shape: Callable[..., tuple[int, int]],
        typed: bool = False,
    ) -> None:
        def fake(**arguments: Any) -> Tensor:
            return arguments["features"].new_empty(shape(**arguments))

        def compute_backward(wanted: list[bool], **arguments: Any) -> list[Tensor]:
            names = self._chosen(wanted)
            gradients = backward(**arguments, wanted=names)
            return [getattr(gradients, name) for name in names]

        def fake_backward(wanted: list[bool], **arguments: Any) -> list[Tensor]:
            return [arguments[name].new_empty(arguments[name].shape) for name in self._chosen(wanted)]

        super().__init__(name, parameters, "Tensor", forward, fake, typed)
        extended = f"{parameters}, Tensor gradient, bool[] wanted"
        self._backward = Operator(f"{name}_backward", extended, "Tensor[]", compute_backward, fake_backward)
        self.definition.register_autograd(self._differentiate, setup_context=self._save)

    def _chosen(self, wanted: list[bool]) -> list[str]:
        return [name for name, chosen in self._by_name(wanted).items() if chosen]

    def _save(self, ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        saved = {name: it if isinstance(it, Tensor) else None for name, it in self._by_name(inputs).items()}
        # DistributedDataParallel rewrites a buffer at each forward pass, which would spoil an earlier one's.
        if (kernel_points := saved.get("kernel_points")) is not None:
            saved["kernel_points"] = kernel_points.clone()
        ctx.save_for_backward(*saved.values())
        ctx.settings = [None if isinstance(value, Tensor) else value for value in inputs]

    def _differentiate(self, ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs = [
            setting if tensor is None else tensor
            for tensor, setting in zip(ctx.saved_tensors, ctx.settings, strict=True)
        ]
        wanted = [
            needed and name not in POSITIONS for name, needed in self._by_name(ctx.needs_input_grad).items()
        ]
        gradients = iter(self._backward.op(*inputs, gradient, wanted) if any(wanted) else ())
        return tuple(next(gradients) if chosen else None for chosen in wanted)
