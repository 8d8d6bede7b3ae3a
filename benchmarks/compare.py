"""Times libkpconv beside its peers, and prints each target's ratio. Run it through scripts/benchmark."""

import argparse
import importlib
import itertools
import json
import pkgutil
import platform
import re
import statistics
import sys
import time
from importlib.metadata import version
from pathlib import Path

import chart
import memory
import report
import topics
import torch
from peers import WORKLOADS, Peer, Setup, Work, Workload, output_of

TOPICS = [
    importlib.import_module(f"topics.{module.name}") for module in pkgutil.iter_modules(topics.__path__)
]
PEERS: dict[str, Peer] = {
    name: peer for topic in TOPICS for name, peer in getattr(topic, "PEERS", {}).items()
}


class Run:
    """Keeps the best of each time, since a busy machine only adds to it, and the median of each ratio."""

    def __init__(self, setup: Setup, only: str) -> None:
        self.setup, self.only = setup, re.compile(only)
        self.figures = report.Figures()
        self.ratios: dict[str, list[float]] = {}
        listed = map(name_of, output_of(setup.native("--benchmark_list_tests")).split())
        # A network on a whole cloud is for GPUs.
        self.native_names = [name for name in listed if not re.search("(narrow|wide)/whole$", name)]

    def measure(self, group: str, rounds: int) -> None:
        """Everything whose name begins with `group`, ours and the peers' in turns."""

        def wanted(name: str) -> bool:
            return name.startswith(f"{group}/") and self.only.search(name) is not None

        native = list(filter(wanted, self.native_names))
        works = {name: peer(Workload(self.setup, group)) for name, peer in PEERS.items() if wanted(name)}
        for work, who in itertools.product(("narrow", "wide", "training"), ("ours", "dense")):
            if group in WORKLOADS and wanted(name := f"{group}/{work}/{who}"):
                self.figures.megabytes[name] = memory.peak_megabytes(self.setup, group, work, who)
        for _ in range(rounds):
            if native:
                self.time_native(native)
            for name, peer_work in works.items():
                self.time_python(name, peer_work)

    def note(self, name: str, milliseconds: float) -> None:
        times = self.figures.milliseconds
        times[name] = round(min(milliseconds, times.get(name, milliseconds)), 4)

    def time_native(self, names: list[str]) -> None:
        flags = ["--benchmark_min_time=0.02", "--benchmark_repetitions=4", "--benchmark_format=json"]
        results = json.loads(
            output_of(self.setup.native(f"--benchmark_filter=^({'|'.join(names)})/", *flags))
        )
        self.figures.device = results["context"]["device"]
        for result in results["benchmarks"]:
            if result["run_type"] != "iteration":
                continue
            name = name_of(result["name"])
            self.note(name, result["real_time"])
            if "FLOP/s" in result:
                self.figures.gigaflop[name] = round(result["FLOP/s"] * result["real_time"] / 1e12, 3)
            if "ratio" in result:
                self.ratios.setdefault(name, []).append(result["ratio"])
                self.figures.over_baseline[name] = round(statistics.median(self.ratios[name]), 2)

    def time_python(self, name: str, work: Work) -> None:
        for _ in range(2):
            start = time.perf_counter()
            result = work()
            seconds = time.perf_counter() - start
            own: dict[str, float] = result if isinstance(result, dict) and "milliseconds" in result else {}
            self.note(name, own.get("milliseconds", 1000 * seconds))
            if share := own.get("serial_percent"):
                shares = self.figures.serial_percent
                shares[name] = round(min(share, shares.get(name, share)), 2)
            # So long a run owes nothing to a cold cache.
            if seconds > 1:
                break


def name_of(native_name: str) -> str:
    """Without what Google Benchmark appends."""
    return "/".join(native_name.split("/")[:3])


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
    parser.add_argument(
        "--only", metavar="REGEX", default="", help="time only these workload/work/who, and write no file"
    )
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    run = Run(Setup(options.build, options.data, options.threads), options.only)
    for group in dict.fromkeys(name.split("/")[0] for name in [*run.native_names, *PEERS]):
        print(f"Checking and timing: {group}", file=sys.stderr)
        run.measure(group, options.rounds)
    if not run.figures.milliseconds:
        sys.exit(f"no timing's name matches {options.only}")

    machine = f"{processor_name()} ({run.figures.device}), {options.threads} threads"
    rows = report.in_order([row for topic in TOPICS for row in topic.rows(run.figures)])
    print(report.as_text(machine, [row.measured() for row in rows if row.measured().values], run.figures))
    if options.only:
        return
    if lacking := [f"{row.work}: {row.ratio}" for row in rows if row.measured() != row]:
        sys.exit(f"not measured: {'; '.join(lacking)}")
    versions = {
        package: version(package)
        for package in ("torch", "onnxruntime", "open3d", "fpsample", "laspy", "lazrs")
    }
    folder = options.output or options.build
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "benchmark.json"
    path.write_text(report.as_json(machine, versions, rows, run.figures))
    chart.draw(path, folder / "benchmark.svg")
    print(f"Wrote {path} and its chart", file=sys.stderr)


if __name__ == "__main__":
    main()
