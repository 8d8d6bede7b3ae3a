"""A regulariser leaves a layer by a side door, where a reentrant checkpoint would cut it off in silence."""

import torch

from .._errors import UnsupportedError


def loses_gradients() -> bool:
    """Whether this runs in an autograd function's forward. Unlike `no_grad`, that stops forward mode too."""
    if torch.is_grad_enabled() or torch.compiler.is_compiling():
        return False
    return not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())


def check_has_gradient(lost: bool) -> None:
    if lost and torch.is_grad_enabled():
        raise UnsupportedError(
            "a deformable layer ran inside a reentrant checkpoint, so its regulariser has no gradient; give "
            "torch.utils.checkpoint use_reentrant=False"
        )
