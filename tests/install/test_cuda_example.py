import os

import pytest
from built import run, skip


def test_own_memory_and_stream(cmake, examples):
    if os.environ["KPCONV_HAS_CUDA"] != "ON":
        skip("the library was built without CUDA")
    run(cmake, "--build", examples, "--target", "cuda_stream")
    done = run(examples / "cuda_stream", status=None)
    if "this machine has no CUDA device" in done.stderr:
        pytest.skip("the example was built, but there is no GPU to run it on")
    assert (done.returncode, done.stdout) == (0, "4 5\n"), done.stderr
