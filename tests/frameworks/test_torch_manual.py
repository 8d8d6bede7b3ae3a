"""The snippets of the pages about PyTorch, and its example."""

import sys

import pytest
from built import BUILD, SOURCE, run
from from_sources import run_snippets


@pytest.mark.parametrize("page", ["for-researchers.md", "pytorch.md", "compat.md"])
def test_the_snippets_run_in_order(page):
    run_snippets(page)


@pytest.mark.parametrize("layer", ["rigid", "deformable", "kpconvd", "kpconvx"])
def test_the_example_learns(layer):
    run(BUILD / "bin/make_village", "village.las")
    options = ("--layer", layer, "--cell", 0.8, "--steps", 40)
    output = run(sys.executable, SOURCE / "examples/train_torch.py", "village.las", *options).stdout
    # One class for all points would score under 0.3.
    assert float(output.split()[-1]) > 0.7
