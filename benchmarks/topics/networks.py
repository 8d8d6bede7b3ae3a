"""The standard network's forward pass."""

from functools import partial

import dense
from peers import Work, Workload, close_rows, on_every_workload, require_agreement
from report import Figures, Row


def network_of(w: Workload, width: str, kind: type[dense.Network] = dense.Network) -> dense.Network:
    return kind(w.setup.scratch / f"{w.name}_{width}.safetensors", w.cell, w.limits)


def dense_network(w: Workload, width: str) -> Work:
    arrays = w.arrays("networks")
    network, crop = network_of(w, width), arrays["crop"]
    # A kd-tree breaks ties its own way, and NumPy averages in double, so a few neighbours differ.
    same = close_rows(network.forward(crop).numpy(), arrays[f"{width}_out"])
    require_agreement(f"the dense {width} network on the {w.name}", same, 0.99)
    same = close_rows(arrays[f"{width}_fast"], arrays[f"{width}_out"], 2e-3)
    require_agreement(f"the fast {width} network on the {w.name}", same, 1)
    return lambda: network.forward(crop)


PEERS = on_every_workload(
    {f"{width}/dense": partial(dense_network, width=width) for width in ("narrow", "wide")}
)


def rows(figures: Figures) -> list[Row]:
    narrow, wide = figures.of("narrow", "Narrow network"), figures.of("wide", "Wide network")
    has_avx512 = "AVX3" in figures.device
    narrow_target, wide_target = (35, 10) if has_avx512 else (25, 8)
    return [
        narrow.faster("dense", "dense PyTorch", narrow_target),
        narrow.in_fast_precision().faster("dense", "dense PyTorch", narrow_target),
        narrow.within_floor(6),
        wide.faster("dense", "dense PyTorch", wide_target),
        wide.in_fast_precision().faster("dense", "dense PyTorch", wide_target),
        wide.within_floor(1.2),
        *(row for work in (narrow, wide) for row in (work.smaller(10), work.threads(1.8))),
        *narrow.ten_times(11),
        narrow.awkward(3),
    ]
