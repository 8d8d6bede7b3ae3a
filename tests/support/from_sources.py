"""Importing this lets a test import kpconv from the sources, with the library that was built."""

import os
import re
import runpy
import sys

import pytest
from built import BUILD, SOURCE

# Through the environment too, for the interpreters that tests start.
os.environ["KPCONV_LIBRARY"] = str(BUILD / "lib/libkpconv.so")
os.environ["PYTHONPATH"] = str(SOURCE / "adapters/python")
os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
sys.path.insert(0, os.environ["PYTHONPATH"])


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_snippets(page):
    """Runs the Python of a page of docs/ as one script, and returns its variables."""
    snippets = re.findall(r"```python\n(.*?)```", (SOURCE / "docs" / page).read_text(), re.S)
    assert snippets
    # Compilers read a function's source from its file.
    with open("snippets.py", "w") as script:
        script.write("\n".join(snippets))
    return runpy.run_path(os.path.abspath(script.name))
