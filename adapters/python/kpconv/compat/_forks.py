"""Finds out what a fork's own layer computes, before ours takes its place."""

import numpy as np
import torch
from torch import nn

from .._errors import UnsupportedError
from ._blocks import CountNormalizedKPConv, KPConv


def _stand_in(own: type[nn.Module], ours: KPConv) -> nn.Module:
    """With our settings and tensors. The fork's constructor would read or write its kernel points' file."""
    layer = object.__new__(own)
    vars(layer).update(vars(ours))
    return layer


def replacement_for(own: type[nn.Module]) -> type[KPConv]:
    """The class of ours that gives the numbers of the fork's `own`, on a small rigid layer."""
    if issubclass(own, KPConv):
        return own
    # The fork's seeds must give what they gave.
    numpy_state = np.random.get_state()
    with torch.random.fork_rng([]), torch.device("cpu"), torch.no_grad():
        torch.default_generator.manual_seed(0)
        np.random.seed(0)
        ours = KPConv(15, 3, 4, 5, 0.5, 1).float()
        np.random.set_state(numpy_state)
        points, features = torch.rand(30, 3).float(), torch.randn(30, 4).float()
        inputs = (points[:20], points, torch.randint(31, (20, 9)), features)
        try:
            expected = _stand_in(own, ours).forward(*inputs)
            for candidate in (KPConv, CountNormalizedKPConv):
                if torch.allclose(_stand_in(candidate, ours).forward(*inputs), expected, atol=1e-4):
                    return candidate
            problem = "gives other numbers than KPConv-PyTorch's and Predator's"
        except (AttributeError, RuntimeError, TypeError, ValueError) as error:
            problem = f"does not run on KPConv-PyTorch's arguments ({error})"
    raise UnsupportedError(
        f"the KPConv of {own.__module__} {problem}, so kpconv.compat cannot replace it; keep it, or write "
        "its forward with kpconv.torch.convolve"
    )
