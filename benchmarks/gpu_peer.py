"""Dense PyTorch's convolution and gradients beside ours, on a GPU. It needs no package but torch.

Usage: gpu_peer.py TORCH_DEVICE SCRATCH GOALS kpconv_benchmark [ITS FLAGS...]

GOALS is a file with what `kpconv_benchmark --task=goals` has just printed.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from dense_layer import convolve, train

Layer = dict[str, torch.Tensor]


def read_export(path: Path, prefix: str, device: str) -> tuple[Layer, float]:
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


def in_type(layer: Layer, element: str) -> Layer:
    typed = ("features", "weights", "gradient")
    return {name: it.to(getattr(torch, element)) if name in typed else it for name, it in layer.items()}


def require_agreement(dense: torch.Tensor, ours: torch.Tensor, name: str) -> None:
    share = 1e-4 if dense.dtype == torch.float32 else 4e-3
    if not (dense - ours).abs().max() <= share * ours.abs().max():
        sys.exit(f"dense PyTorch disagrees with our {name}")


def best_milliseconds(work: Callable[[], torch.Tensor]) -> float:
    """Of five turns, each of ten calls that are queued behind each other, as ours are."""
    times = []
    for _ in range(5):
        start = time.perf_counter()
        for _ in range(9):
            work()
        # Reading one value waits for the device.
        work()[0, 0].item()
        times.append(100 * (time.perf_counter() - start))
    return min(times)


def forward_milliseconds(function: Callable[..., torch.Tensor], layer: Layer, cell: float) -> float:
    parts = [layer[part] for part in ("crop", "crop", "table", "features", "kernel_points", "weights")]
    require_agreement(function(*parts, 1.2 * cell), layer["out"], "convolution")
    return best_milliseconds(lambda: function(*parts, 1.2 * cell))


def training_milliseconds(layer: Layer, cell: float) -> float:
    for name, dense in train(layer, cell).items():
        require_agreement(dense, layer[name], f"training step's {name}")
    # The device runs its work in order, so one result waits for all three.
    return best_milliseconds(lambda: train(layer, cell)["by_features"])


def main(device: str, scratch: str, goals: str, *benchmark: str) -> None:
    ours = {
        words[0]: float(words[1])
        for words in map(str.split, Path(goals).read_text().splitlines())
        if words[2:3] == ["ms"]
    }

    def report(name: str, peer: str, milliseconds: float) -> None:
        # Flushed, so that a run that is out of time keeps its lines.
        times = milliseconds / ours[name]
        print(f"{name:28} {milliseconds:10.4f} ms  {peer}: {times:.1f} times ours", flush=True)

    def exported(topic: str, work: str) -> list[tuple[str, Layer, float]]:
        subprocess.check_call([*benchmark, f"--scratch={scratch}", f"--task=export:{topic}"])
        path = Path(scratch, f"street_{topic}.safetensors")
        names = (f"{work}32", f"{work}128")
        return [(f"street/{name}", *read_export(path, f"{name}_", device)) for name in names]

    convolutions, trainings = exported("rigid", "conv"), exported("family", "train")
    for element in ("float16", "float32"):
        for name, layer, cell in convolutions:
            report(
                f"{name}/{element}", "dense", forward_milliseconds(convolve, in_type(layer, element), cell)
            )
        for name, layer, cell in trainings:
            report(f"{name}/{element}", "dense", training_milliseconds(in_type(layer, element), cell))
    # Last, since compiling is slow and needs tools that may be absent.
    compiled = torch.compile(convolve, dynamic=False)
    for name, layer, cell in convolutions:
        report(f"{name}/float16", "compiled", forward_milliseconds(compiled, in_type(layer, "float16"), cell))


if __name__ == "__main__":
    main(*sys.argv[1:])
