"""What the Python tests share: where things are, and how to run them."""

import os
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KPCONV_BUILD_DIR", SOURCE / "build/test"))
PROGRAM = BUILD / "bin/kpconv"
BUNDLED_MODEL = SOURCE / "models/airborne.safetensors"
# Of two features and two classes, with no steps round its network.
SMALL_MODEL = SOURCE / "tests/compatibility/format_1/final.safetensors"


def skip(reason):
    """For what CI should have: there the test fails instead."""
    if "CI" in os.environ:
        pytest.fail(f"required in CI: {reason}")
    pytest.skip(reason)


def golden_file(relative):
    return SOURCE / "tests/golden" / relative


def shared(relative):
    path = SOURCE.parent / "shared" / relative
    if not path.exists():
        skip(f"{path} is missing")
    return path


def run(*command, status=0, env=None, **options):
    """Runs a command with no library path, and checks its exit status unless that is None."""
    environment = {key: value for key, value in os.environ.items() if key != "LD_LIBRARY_PATH"} | (env or {})
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    done = subprocess.run([str(part) for part in command], text=True, env=environment, **(streams | options))
    assert status in (None, done.returncode), f"{command}\n{done.stdout}\n{done.stderr}"
    return done


def kpconv(*arguments, **options):
    return run(PROGRAM, *arguments, **options)
