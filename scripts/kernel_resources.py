#!/usr/bin/env python3
"""Prints what each CUDA kernel needs, as ptxas reports it, and fails if one spills. It needs no GPU."""

import argparse
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

REPORT = re.compile(
    r"Compiling entry function '(?P<symbol>\w+)'"
    r".*?(?P<stack>\d+) bytes stack frame, (?P<spill>\d+) bytes spill stores"
    r".*?Used (?P<registers>\d+) registers(?P<rest>[^\n]*)",
    re.DOTALL,
)


@dataclass
class Multiprocessor:
    """The limits of one SM. All of these have 65,536 registers."""

    warps: int
    blocks: int
    shared_bytes: int
    reserved_bytes: int  # Of shared memory, for each block.


MULTIPROCESSORS = {
    75: Multiprocessor(32, 16, 64 * 1024, 0),
    80: Multiprocessor(64, 32, 164 * 1024, 1024),
    86: Multiprocessor(48, 16, 100 * 1024, 1024),
    89: Multiprocessor(48, 24, 100 * 1024, 1024),
    90: Multiprocessor(64, 32, 228 * 1024, 1024),
    100: Multiprocessor(64, 32, 228 * 1024, 1024),
    120: Multiprocessor(48, 24, 100 * 1024, 1024),
}


@dataclass
class Kernel:
    threads: int
    registers: int
    shared_bytes: int
    local_bytes: int  # Spills, and arrays that did not stay in registers.


def tuning(name: str) -> int:
    (value,) = re.findall(rf"\b{name} = (\d+),", (ROOT / "src/gpu/tuning.hpp").read_text())
    return int(value)


def compile_kernels(nvcc: str, source: Path, architecture: int) -> dict[str, Kernel]:
    with tempfile.TemporaryDirectory() as folder:
        options = ["-std=c++17", "--fmad=false", f"-arch=sm_{architecture}", "-cubin", "-Xptxas=-v"]
        command = [nvcc, *options, f"-I{ROOT}/src", str(source), "-o", f"{folder}/kernels.cubin"]
        done = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
        )
    reports = list(REPORT.finditer(done.stdout))
    if done.returncode != 0 or not reports:
        sys.exit(f"nvcc reported no kernels for sm_{architecture}:\n{done.stdout}")

    kernels = {}
    for report in reports:
        mangled = re.match(r"_ZN6kpconv3gpu(\d+)(\w+)", report["symbol"])
        name = mangled[2][: int(mangled[1])] if mangled else report["symbol"]
        if architecture < 80 and name.startswith(("tf32x3_", "tf32_")):
            continue
        shared = sum(map(int, re.findall(r"(\d+) bytes smem", report["rest"])))
        local = max(int(report["stack"]), int(report["spill"]))
        kernels[name] = Kernel(tuning("block_size"), int(report["registers"]), shared, local)
    for search in filter(None, map(kernels.get, ("find_neighbors", "select_in_tree"))):
        # Its launch sets both; this is for the widest rows.
        search.threads = tuning("search_block_size")
        search.shared_bytes += 8 * tuning("search_slots") * (search.threads + 1)
    if sums := kernels.get("sum_depthwise_weights"):
        sums.shared_bytes += 4 * tuning("depthwise_points") * sums.threads
    return kernels


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def occupancy(kernel: Kernel, sm: Multiprocessor) -> float:
    """The share of an SM's warps that can be resident. Each quarter of it has its own registers."""
    warps = kernel.threads // 32
    by_registers = 4 * (16384 // round_up(32 * kernel.registers, 256)) // warps
    by_shared = sm.shared_bytes // max(round_up(kernel.shared_bytes + sm.reserved_bytes, 256), 1)
    return min(by_registers, by_shared, sm.blocks, sm.warps // warps) * warps / sm.warps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architectures", nargs="*", type=int, default=[75, 86, 90], help="default: 75 86 90")
    parser.add_argument("--nvcc", default="nvcc")
    parser.add_argument("--source", type=Path, default=ROOT / "src/cuda/kernels.cu")
    arguments = parser.parse_args()
    if unknown := set(arguments.architectures) - set(MULTIPROCESSORS):
        parser.error(f"the limits of sm_{unknown.pop()} are not known; choose from {list(MULTIPROCESSORS)}")
    found = {sm: compile_kernels(arguments.nvcc, arguments.source, sm) for sm in arguments.architectures}

    print("| Kernel | Shared bytes |", *(f"sm_{sm} registers, occupancy |" for sm in found))
    print("|---|---:|" + "---:|" * len(found))
    every = {name: kernel for kernels in found.values() for name, kernel in kernels.items()}
    for name in sorted(every, key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(3), name)):
        cells = [
            f"{kernels[name].registers}, {occupancy(kernels[name], MULTIPROCESSORS[sm]):.0%} |"
            if name in kernels
            else "|"
            for sm, kernels in found.items()
        ]
        print(f"| `{name}` | {every[name].shared_bytes} |", *cells)

    spills = [
        f"{name} spills {kernel.local_bytes} bytes on sm_{sm}"
        for sm, kernels in found.items()
        for name, kernel in kernels.items()
        if kernel.local_bytes > 0
    ]
    if spills:
        sys.exit("\n".join(spills))


if __name__ == "__main__":
    main()
