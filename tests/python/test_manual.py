import shutil

import laspy
from from_sources import run_snippets


def test_the_snippets_run_in_order(hamlet, capsys):
    shutil.copy(hamlet, "tile.las")
    names = run_snippets("python.md")
    assert float(capsys.readouterr().out.split()[0]) > 0.7
    assert len(laspy.read("labelled.las")) == len(laspy.read("heights.las")["height"]) == len(names["labels"])
    assert names["nearest"].shape == (len(names["points"]), 8)
