import re
import shutil

import laspy
from built import SOURCE


def test_the_snippets_run_in_order(hamlet, capsys):
    shutil.copy(hamlet, "tile.las")
    names = {}
    for snippet in re.findall(r"```python\n(.*?)```", (SOURCE / "docs/python.md").read_text(), re.S):
        exec(snippet, names)
    assert float(capsys.readouterr().out.split()[0]) > 0.7
    assert len(laspy.read("labelled.las")) == len(laspy.read("heights.las")["height"]) == len(names["labels"])
    assert names["nearest"].shape == (len(names["points"]), 8)
