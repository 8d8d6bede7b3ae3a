"""Rigid KPConv in dense PyTorch, the way KPConv-PyTorch computes it: gather, all influences, two products."""

import torch
from torch import Tensor


def gather(rows: Tensor, table: Tensor, padding: float = 0) -> Tensor:
    padded = torch.cat([rows, torch.full_like(rows[:1], padding)])
    if not rows.requires_grad:
        return padded[table]
    # Indexing has a slow gradient, which KPConv-PyTorch avoids too.
    return padded.index_select(0, table.flatten()).view(*table.shape, -1)


def convolve(
    queries: Tensor,
    supports: Tensor,
    table: Tensor,
    x: Tensor,
    kernel: Tensor,
    weights: Tensor,
    extent: float,
) -> Tensor:
    offsets = gather(supports, table, 1e6) - queries[:, None]
    influence = (1 - (offsets[:, None] - kernel[:, None]).norm(dim=3) / extent).clamp(min=0)
    out: Tensor = (influence.to(x.dtype) @ gather(x, table)).flatten(1) @ weights.flatten(0, -2)
    return out


def train(t: dict[str, Tensor], cell: float) -> dict[str, Tensor]:
    """The result and the gradients of an exported layer on its crop."""
    x, weights = t["features"].detach().requires_grad_(), t["weights"].detach().requires_grad_()
    out = convolve(t["crop"], t["crop"], t["table"], x, t["kernel_points"], weights, 1.2 * cell)
    by_features, by_weights = torch.autograd.grad(out, (x, weights), t["gradient"])
    return {"out": out.detach(), "by_features": by_features, "by_weights": by_weights}
