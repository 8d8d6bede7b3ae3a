"""Dense PyTorch's convolution beside ours, on a GPU. It needs no package but torch.

Usage: gpu_peer.py TORCH_DEVICE SCRATCH kpconv_benchmark [ITS FLAGS...]
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from dense_layer import convolve


def read_export(path: Path, device: torch.device) -> tuple[dict[str, torch.Tensor], float]:
    content = bytearray(path.read_bytes())
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    cell = float(header.pop("__metadata__")["cell"])
    tensors = {}
    for name, entry in header.items():
        begin, end = entry["data_offsets"]
        values = torch.frombuffer(content[start + begin : start + end], dtype=torch.float32)
        tensors[name] = values.reshape(entry["shape"]).to(device)
    return tensors, cell


def best_milliseconds(work: Callable[[], torch.Tensor]) -> float:
    times = []
    for _ in range(6):
        start = time.perf_counter()
        # Reading one value waits for the device.
        work()[0, 0].item()
        times.append(1000 * (time.perf_counter() - start))
    return min(times)


def compare_layer(tensors: dict[str, torch.Tensor], layer: str, cell: float, ms: float, size: int) -> str:
    crop = tensors["crop"]
    table, x, kernel, weights, ours = (
        tensors[f"{layer}_{part}"] for part in ("table", "features", "kernel_points", "weights", "out")
    )
    table = torch.where(table < 0, len(crop), table).long()

    def dense() -> torch.Tensor:
        return convolve(crop, crop, table, x, kernel, weights, 1.2 * cell)

    if not (dense() - ours).abs().max() <= 1e-4 * ours.abs().max():
        sys.exit(f"dense PyTorch disagrees with our {layer}")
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


def main(device: str, scratch: str, *benchmark: str) -> None:
    def run(*flags: str) -> str:
        return subprocess.check_output([*benchmark, f"--scratch={scratch}", *flags], text=True)

    run("--task=export:rigid")
    sizes = dict(line.split() for line in run("--task=device_memory").splitlines())
    timed = json.loads(
        run("--benchmark_filter=/conv[0-9]+/ours", "--benchmark_min_time=0.2", "--benchmark_format=json")
    )
    for result in timed["benchmarks"]:
        workload, layer = result["name"].split("/")[:2]
        tensors, cell = read_export(Path(scratch, f"{workload}_rigid.safetensors"), torch.device(device))
        name = f"{workload}/{layer}"
        print(f"{name:16}", compare_layer(tensors, layer, cell, result["real_time"], int(sizes[name])))


if __name__ == "__main__":
    main(*sys.argv[1:])
