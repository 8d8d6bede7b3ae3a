"""The peak memory of a forward pass. Each is measured in a fresh process."""

import ctypes
import os
import re
import sys
from pathlib import Path

from peers import Setup, Workload, export, output_of
from topics.networks import network_of


def peak_megabytes(setup: Setup, name: str, width: str, who: str) -> float:
    export(setup, "networks")
    command = {
        "ours": setup.native(f"--task=memory:{name}:{width}"),
        "dense": [
            sys.executable,
            __file__,
            str(setup.build),
            str(setup.data),
            str(setup.threads),
            name,
            width,
        ],
    }[who]
    # Kept memory would count against the peer.
    plain = {key: value for key, value in os.environ.items() if not key.startswith("MALLOC_")}
    return round(int(output_of(command, plain)) / 1e6, 1)


def dense_peak_bytes(w: Workload, width: str) -> int:
    """Measured as ours is."""

    def status_bytes(key: str) -> int:
        return 1024 * int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    crop = w.read("networks")["crop"]
    network = network_of(w, width)
    network.forward(crop[:100])
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = status_bytes("VmRSS")
    network.forward(crop)
    return status_bytes("VmHWM") - before


if __name__ == "__main__":
    build, data, threads, workload, network_width = sys.argv[1:]
    print(dense_peak_bytes(Workload(Setup(Path(build), Path(data), int(threads)), workload), network_width))
