"""What the Python peers share. Each one's result is checked against ours before it is timed."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

WORKLOADS = ("village", "street", "room")

Array = NDArray[Any]
# It may return a dict with its own "milliseconds", and its "serial_percent".
Work = Callable[[], object]


def require_agreement(what: str, agrees: Array, share: float) -> None:
    if not agrees.mean() >= share:
        sys.exit(f"{what} agrees with us on {agrees.mean():.3%} of the rows, and {share:.1%} are required")


def close_rows(found: Array, ours: Array, share: float = 1e-4) -> Array:
    return np.asarray(np.abs(found - ours).max(1) <= share * np.abs(ours).max())


@dataclass(frozen=True)
class Setup:
    build: Path
    data: Path
    threads: int

    @property
    def scratch(self) -> Path:
        return self.build / "scratch"

    def native(self, *flags: str) -> list[str]:
        """The command that runs kpconv_benchmark."""
        return [
            f"{self.build}/bin/kpconv_benchmark",
            f"--data={self.data}",
            f"--model={self.data}/../models/als_small",
            f"--scratch={self.scratch}",
            f"--threads={self.threads}",
            *flags,
        ]


def output_of(command: list[str], environment: dict[str, str] | None = None) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout


@cache
def export(setup: Setup, topic: str) -> None:
    output_of(setup.native(f"--task=export:{topic}"))


class Workload:
    """One scan. Its `cell` and `limits` are known once some arrays were read."""

    cell: float
    limits: list[int]

    def __init__(self, setup: Setup, name: str) -> None:
        self.setup, self.name = setup, name

    def arrays(self, topic: str) -> dict[str, Array]:
        """What the topic's C++ file exports, with "crop" and "whole". Indices come as floats."""
        export(self.setup, topic)
        return self.read(topic)

    def read(self, topic: str) -> dict[str, Array]:
        with safe_open(self.setup.scratch / f"{self.name}_{topic}.safetensors", "np") as file:
            self.cell = float(file.metadata()["cell"])
            self.limits = [int(limit) for limit in file.metadata()["limits"].split(",")]
            return dict(file.get_tensors())


Peer = Callable[[Workload], Work]


def on_every_workload(peers: dict[str, Peer]) -> dict[str, Peer]:
    """Turns the names "work/who" into "workload/work/who"."""
    return {f"{workload}/{name}": peer for workload in WORKLOADS for name, peer in peers.items()}
