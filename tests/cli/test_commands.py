"""The command line itself, and the commands that read no file."""

import os
import re

import pytest
from built import kpconv
from clouds import refused

COMMANDS = ["segment", "train", "import", "subsample", "evaluate", "info", "devices", "selftest"]


def test_version():
    assert kpconv("--version").stdout == f"kpconv {os.environ['KPCONV_VERSION']}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_help(command):
    assert command in kpconv("--help").stdout
    assert f"Usage: kpconv {command}" in kpconv(command, "--help").stdout


@pytest.mark.parametrize(
    ("call", "says"),
    [
        ("", "segment"),
        ("polish", "polish"),
        ("segment a.las", "--output"),
        ("segment -o b.las", "INPUT"),
        ("segment a.las -o b.las --fast", "--fast"),
        ("segment a.las -o b.las --device abacus", "abacus"),
        ("segment a.las -o b.las --device cuda:x", "cuda:x"),
        ("segment a.las -o b.las --threads -1", "thread"),
        ("segment a.las -o b.las --threads many", "many"),
        ("segment a.las b.las -o c.las", "folder"),
        ("segment a/x.las b/x.las -o out", "both be written"),
        ("subsample a.las -o b.las", "--cell"),
        ("subsample a.las -o b.las --cell 0", "positive"),
        ("subsample a.las -o b.las --cell -1", "positive"),
        ("subsample a.las -o b.las --cell nan", "nan"),
        ("subsample a.las -o b.las --cell 0,5", "0,5"),
        ("import f -o m --neighbor-limits 1 --calibrate a.las", "--calibrate"),
        ("import f -o m --neighbor-limits 1,,2", "empty item"),
        ("import f -o m --classes 2,x", "'x'"),
        ("import f -o m --features z:wide", "'wide'"),
        ("evaluate a.las", "PREDICTED"),
        ("evaluate a.las b.las --classes 2,3+2", "2 appears twice"),
        ("info a.las b.las", "b.las"),
    ],
)
def test_wrong_call(call, says):
    refused(*call.split(), status=2, says=says)


def test_an_empty_value_is_not_the_default():
    refused("segment", "a.las", "-o", "b.las", "--model", "", status=2, says="empty")


def test_devices_explains_each_back_end(tmp_path):
    no_gpu = {"CUDA_VISIBLE_DEVICES": "", "OCL_ICD_VENDORS": str(tmp_path)}
    listing = kpconv("devices", env=no_gpu).stdout
    assert re.search(r"^cpu +usable", listing, re.M)
    for back_end in ("cuda", "opencl"):
        assert re.search(rf"^{back_end} +not usable.*\n +Why: .+\n +What to do: .+", listing, re.M)
    assert "auto picks cpu: " in listing


def test_selftest():
    done = kpconv("selftest", "--device", "cpu")
    assert "Device: cpu" in done.stderr
    *checks, total = done.stdout.splitlines()
    assert len(checks) >= 7
    assert all(line.startswith("ok") for line in checks)
    assert total == f"{len(checks)} of {len(checks)} checks passed on cpu"


def test_the_instruction_set_can_be_held_down():
    best = re.search(r"CPU with (\w+)", kpconv("devices").stdout)[1]
    held = re.search(r"CPU with (\w+)", kpconv("devices", env={"KPCONV_MAX_CPU": "SSE4"}).stdout)[1]
    assert held == ("SSE4" if best.startswith("AVX") else best)
