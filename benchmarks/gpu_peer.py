"""Dense PyTorch's convolution and gradients beside ours, on a GPU. It needs no package but torch.

Usage: gpu_peer.py TORCH_DEVICE SCRATCH kpconv_benchmark [ITS FLAGS...]
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from dense_layer import convolve, train


def read_export(path: Path, prefix: str, device: str) -> tuple[dict[str, torch.Tensor], float]:
    """The crop and one layer's tensors, without their prefix, and the cell."""
    content = bytearray(path.read_bytes())
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    cell = float(header.pop("__metadata__")["cell"])
    tensors = {}
    for name, entry in header.items():
        if name != "crop" and not name.startswith(prefix):
            continue
        begin, end = entry["data_offsets"]
        values = torch.frombuffer(content[start + begin : start + end], dtype=torch.float32)
        tensors[name.removeprefix(prefix)] = values.reshape(entry["shape"]).to(device)
    tensors["table"] = torch.where(tensors["table"] < 0, len(tensors["crop"]), tensors["table"]).long()
    return tensors, cell


def require_agreement(dense: torch.Tensor, ours: torch.Tensor, name: str) -> None:
    if not (dense - ours).abs().max() <= 1e-4 * ours.abs().max():
        sys.exit(f"dense PyTorch disagrees with our {name}")


def best_milliseconds(work: Callable[[], torch.Tensor]) -> float:
    times = []
    for _ in range(6):
        start = time.perf_counter()
        # Reading one value waits for the device.
        work()[0, 0].item()
        times.append(1000 * (time.perf_counter() - start))
    return min(times)


def compare_forward(layer: dict[str, torch.Tensor], cell: float, ms: float, size: int) -> str:
    crop, table, x, kernel, weights = (
        layer[part] for part in ("crop", "table", "features", "kernel_points", "weights")
    )

    def dense() -> torch.Tensor:
        return convolve(crop, crop, table, x, kernel, weights, 1.2 * cell)

    require_agreement(dense(), layer["out"], "convolution")
    dense_ms = best_milliseconds(dense)
    left = torch.ones(len(crop), len(weights), device=crop.device)
    floor_ms = best_milliseconds(lambda: left @ weights)
    line = (
        f"ours {ms:.3f} ms, floor {floor_ms:.3f} ms, dense {dense_ms:.3f} ms: {dense_ms / ms:.1f} times ours"
    )
    if crop.is_cuda:
        torch.cuda.reset_peak_memory_stats(crop.device)
        before = torch.cuda.memory_allocated(crop.device)
        dense()
        line += f", in {(torch.cuda.max_memory_allocated(crop.device) - before) / size:.1f} times our memory"
    return f"{line} (ours {size / 1e6:.1f} MB)"


def compare_training(layer: dict[str, torch.Tensor], cell: float, ms: float) -> str:
    for name, dense in train(layer, cell).items():
        require_agreement(dense, layer[name], f"training step's {name}")
    # The device runs its work in order, so one result waits for all three.
    dense_ms = best_milliseconds(lambda: train(layer, cell)["by_features"])
    return f"ours {ms:.3f} ms, dense {dense_ms:.3f} ms: {dense_ms / ms:.1f} times ours"


def main(device: str, scratch: str, *benchmark: str) -> None:
    def run(*flags: str) -> str:
        return subprocess.check_output([*benchmark, f"--scratch={scratch}", *flags], text=True)

    def timed_layers(topic: str, work: str) -> Iterator[tuple[str, dict[str, torch.Tensor], float, float]]:
        run(f"--task=export:{topic}")
        flags = (f"--benchmark_filter=/{work}(32|128)/ours", "--benchmark_min_time=0.1")
        for result in json.loads(run(*flags, "--benchmark_format=json"))["benchmarks"]:
            workload, layer = result["name"].split("/")[:2]
            tensors, cell = read_export(Path(scratch, f"{workload}_{topic}.safetensors"), f"{layer}_", device)
            yield f"{workload}/{layer}", tensors, cell, result["real_time"]

    # Lines are flushed, so that a run that is out of time keeps them.
    sizes = dict(line.split() for line in run("--task=device_memory").splitlines())
    for name, layer, cell, ms in timed_layers("rigid", "conv"):
        print(f"{name:17}", compare_forward(layer, cell, ms, int(sizes[name])), flush=True)
    for name, layer, cell, ms in timed_layers("family", "train"):
        print(f"{name:17}", compare_training(layer, cell, ms), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
