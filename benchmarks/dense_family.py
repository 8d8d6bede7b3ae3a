"""The deformable convolution, KPConvD and KPConvX in dense PyTorch, in their references' steps."""

import torch
from dense_layer import gather
from torch import Tensor
from torch.nn.functional import group_norm, leaky_relu


def convolve_deformable(
    points: Tensor, table: Tensor, x: Tensor, kernel: Tensor, weights: Tensor, offsets: Tensor, extent: float
) -> Tensor:
    moved = kernel + extent * offsets.unflatten(1, (-1, 3))
    edges = gather(points, table, 1e6) - points[:, None]
    distances = (edges[:, :, None] - moved[:, None]).norm(dim=3)
    # The table shrinks to the neighbours in reach before any feature is gathered.
    in_reach = (distances.amin(2) < extent).int()
    kept, places = in_reach.topk(int(in_reach.sum(1).max()), dim=1)
    table = torch.where(kept > 0, table.gather(1, places), len(points))
    distances = distances.gather(1, places[:, :, None].expand(-1, -1, len(kernel)))
    influence = (1 - distances / extent).clamp(min=0).transpose(1, 2)
    out: Tensor = (influence @ gather(x, table)).flatten(1) @ weights
    return out


def attention(x: Tensor, tensors: dict[str, Tensor]) -> Tensor:
    """KPConvX's modulations, `[M, K, P]`."""
    kernel_size = len(tensors["kernel_points"])
    scores = leaky_relu(x @ tensors["first"] + tensors["first_bias"], 0.1) @ tensors["second"]
    scores = group_norm(scores.T[None], kernel_size, tensors["scale"][0], tensors["shift"][0])[0].T
    return scores.sigmoid().unflatten(1, (kernel_size, -1))


def convolve_depthwise(
    points: Tensor,
    table: Tensor,
    x: Tensor,
    kernel: Tensor,
    weights: Tensor,
    extent: float,
    modulations: Tensor | None,
) -> Tensor:
    edges = gather(points, table, 1e6) - points[:, None]
    distances, closest = (edges[:, :, None] - kernel).norm(dim=3).min(2)
    factors = weights[closest] * (1 - distances / extent).clamp(min=0)[:, :, None]
    if modulations is not None:
        gates = modulations.gather(1, closest[:, :, None].expand(-1, -1, modulations.shape[2]))
        factors = (factors.unflatten(2, (gates.shape[2], -1)) * gates[:, :, :, None]).flatten(2)
    out: Tensor = (factors * gather(x, table)).sum(1)
    return out
