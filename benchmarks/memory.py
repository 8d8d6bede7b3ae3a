"""The peak memory of a forward pass or a training step. Each is measured in a fresh process."""

import ctypes
import os
import re
import sys
from functools import partial
from pathlib import Path

from peers import Setup, Work, Workload, export, output_of
from topics.networks import network_of
from topics.training import training_step


def peak_megabytes(setup: Setup, name: str, work: str, who: str) -> float:
    export(setup, "training" if work == "training" else "networks")
    command = {
        "ours": setup.native(f"--task=memory:{name}:{work}"),
        "dense": [
            sys.executable,
            __file__,
            str(setup.build),
            str(setup.data),
            str(setup.threads),
            name,
            work,
        ],
    }[who]
    # Kept memory would count against the peer.
    plain = {key: value for key, value in os.environ.items() if not key.startswith("MALLOC_")}
    return round(int(output_of(command, plain)) / 1e6, 1)


def dense_peak_bytes(w: Workload, work: str) -> int:
    """Measured as ours is."""

    def status_bytes(key: str) -> int:
        return 1024 * int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    run: Work
    if work == "training":
        run = training_step(w, w.read("training"))
    else:
        crop = w.read("networks")["crop"]
        network = network_of(w, work)
        network.forward(crop[:100])
        run = partial(network.forward, crop)
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = status_bytes("VmRSS")
    run()
    return status_bytes("VmHWM") - before


if __name__ == "__main__":
    build, data, threads, workload, measured = sys.argv[1:]
    print(dense_peak_bytes(Workload(Setup(Path(build), Path(data), int(threads)), workload), measured))
