"""Times libkpconv beside its peers, and prints each target's ratio. Run it through scripts/benchmark."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import chart
import peers
import report
import torch


class Run:
    """Keeps the best time of everything that it runs, since a busy machine only ever adds time."""

    def __init__(self, build: Path, data: Path, threads: int) -> None:
        self.scratch = build / "scratch"
        self.binary = [
            f"{build}/bin/kpconv_benchmark",
            f"--data={data}",
            f"--model={build}/share/kpconv/als_small.safetensors",
            f"--scratch={self.scratch}",
            f"--threads={threads}",
        ]
        self.figures = report.Figures({}, {}, {})
        self.device = ""

    def note(self, name: str, milliseconds: float) -> None:
        times = self.figures.milliseconds
        times[name] = round(min(milliseconds, times.get(name, milliseconds)), 3)

    def native(self, pattern: str) -> None:
        flags = [f"--benchmark_filter={pattern}", "--benchmark_min_time=0.02", "--benchmark_repetitions=4"]
        results = json.loads(output_of([*self.binary, *flags, "--benchmark_format=json"]))
        self.device = results["context"]["device"]
        for result in results["benchmarks"]:
            if result["run_type"] == "iteration":
                name = result["name"].removesuffix("/real_time")
                self.note(name, result["real_time"])
                if "FLOP/s" in result:
                    self.figures.gigaflop[name] = round(result["FLOP/s"] * result["real_time"] / 1e12, 3)

    def python(self, works: dict[str, peers.Work], repeats: int) -> None:
        for name, work in works.items():
            for _ in range(repeats):
                self.note(name, peers.milliseconds(work))

    def memory(self, name: str, width: str) -> None:
        # Kept memory would count against the peer.
        plain = {key: value for key, value in os.environ.items() if not key.startswith("MALLOC_")}
        commands = {
            "ours": [*self.binary, f"--task=memory:{name}:{width}"],
            "dense": [sys.executable, peers.__file__, str(self.scratch), name, width],
        }
        for who, command in commands.items():
            self.figures.megabytes[f"{name}/{width}/{who}"] = round(int(output_of(command, plain)) / 1e6, 1)


def output_of(command: list[str], environment: dict[str, str] | None = None) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout


def processor_name() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return str(names[0]) if names else platform.machine()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds als/ and bench/")
    parser.add_argument(
        "--output", type=Path, help="for benchmark.json and benchmark.svg; default: the build folder"
    )
    parser.add_argument("--rounds", type=int, default=3, help="how often to go through all timings")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    run = Run(options.build, options.data, options.threads)

    output_of([*run.binary, "--task=export"])
    for name in report.WORKLOADS:
        print(f"Checking and timing the {name}", file=sys.stderr)
        works = peers.Workload(run.scratch, name).peers()
        for width in ("narrow", "wide"):
            run.memory(name, width)
        for _ in range(options.rounds):
            run.native(f"^{name}/.*/(ours|one_thread|floor|nanoflann|tenfold|10+)/")
            run.python(works, 2)
    print("Checking and timing the large tile and the awkward clouds", file=sys.stderr)
    village = options.data / "als/train/ign_village.laz"
    works = peers.large_tile_job(options.build / "bin/kpconv", village, run.scratch, options.threads)
    for _ in range(options.rounds):
        run.native("^awkward/")
        run.python(works, 1)

    machine = f"{processor_name()} ({run.device}), {options.threads} threads"
    versions = {package: version(package) for package in ("torch", "open3d", "laspy", "lazrs")}
    folder = options.output or options.build
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "benchmark.json"
    path.write_text(report.as_json(machine, versions, run.figures))
    chart.draw(path, folder / "benchmark.svg")
    print(report.as_text(machine, run.figures))
    print(f"Wrote {path} and its chart", file=sys.stderr)


if __name__ == "__main__":
    main()
