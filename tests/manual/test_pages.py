"""Links lead somewhere, and nothing that a reader may type goes untested without a reason."""

import re
from urllib.parse import unquote

import pytest
from built import SOURCE
from pages import PAGES, blocks_of, commands_in, is_a_call_of_the_program, is_a_compiler_call, prose_of

# By language, and by page unless the test takes every page's.
TESTED_BY = {
    ("sh", None): "manual/test_commands.py",
    ("c", None): "manual/test_snippets.py",
    ("cpp", None): "manual/test_snippets.py",
    ("cmake", None): "manual/test_snippets.py",
    ("", "docs/program.md"): "manual/test_commands.py",
    ("json", "docs/program.md"): "manual/test_commands.py",
    ("json", "docs/models.md"): "manual/test_commands.py",
    ("python", "README.md"): "manual/test_snippets.py",
    ("python", "docs/python.md"): "python/test_manual.py",
    ("python", "docs/dask.md"): "python/test_dask.py",
    ("python", "docs/pdal.md"): "pdal/test_recipes.py",
    ("python", "docs/compat.md"): "frameworks/test_torch_manual.py",
    ("python", "docs/for-researchers.md"): "frameworks/test_torch_manual.py",
    ("python", "docs/pytorch.md"): "frameworks/test_torch_manual.py",
    ("python", "docs/tensorflow.md"): "frameworks/test_tensorflow.py",
}

# Shell commands that are not run as they stand, by their beginning.
NOT_RUN = {
    "scripts/": "builds the project, and takes minutes",
    "sudo apt-get install": "changes the machine, and needs the network",
    "micromamba create": "needs the network",
    "pip install": "tests/wheel does it, outside CI",
    "cmake --preset": "takes minutes; CI builds a preset that inherits from it",
    "cmake --install": "test_snippets.py installs the build under test instead",
    "pdal ": "tests/pdal runs it",
    "dask worker": "needs a scheduler and GPUs",
    "tar xf gpu-kit": "needs a GPU",
    "build/venv/bin/python3 benchmarks/": "takes minutes, and gigabytes of disk",
    "build/release/bin/make_village": "tests/install runs it",
    "python examples/train_torch.py": "tests/frameworks runs it",
}


def test_every_block_has_a_test():
    blocks = [block for page in PAGES for block in blocks_of(page)]
    keys = {key for block in blocks for key in [(block.language, None), (block.language, block.page)]}
    assert [
        str(block)
        for block in blocks
        if not {(block.language, None), (block.language, block.page)} & TESTED_BY.keys()
    ] == []
    assert TESTED_BY.keys() <= keys
    for (language, page), test in TESTED_BY.items():
        if language == "python":
            assert f'{page.removeprefix("docs/")}"' in (SOURCE / "tests" / test).read_text()


def test_every_command_is_run_or_has_a_reason():
    others = [
        line for line in commands_in() if not (is_a_call_of_the_program(line) or is_a_compiler_call(line))
    ]
    assert [line for line in others if not line.startswith(tuple(NOT_RUN))] == []
    assert [start for start in NOT_RUN if not any(line.startswith(start) for line in others)] == []


def anchors_of(page):
    """As GitHub makes them."""
    titles = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_resolve(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        if re.match(r"https?://", link):
            continue
        name, _, anchor = unquote(link).partition("#")
        target = ((SOURCE / page).parent / name).resolve() if name else SOURCE / page
        assert target.exists() and target.is_relative_to(SOURCE), link
        assert not anchor or anchor in anchors_of(target), link


@pytest.mark.parametrize("page", PAGES)
def test_the_files_that_it_names_exist(page):
    code = " ".join(re.findall(r"`([^`\n]*)`", prose_of(page)) + commands_in([page]))
    folders = "adapters|benchmarks|cli|cmake|docs|examples|scripts|src|tests"
    names = re.findall(rf"(?<![\w/.-])(?:{folders})/[\w./*-]*[\w*]", code)
    assert [name for name in names if "NAME" not in name and not any(SOURCE.glob(name))] == []


def test_every_page_is_linked_from_another():
    linked = {
        ((SOURCE / page).parent / name).resolve()
        for page in PAGES
        for name in re.findall(r"\]\(([^)#]+\.md)", prose_of(page))
    }
    assert [page for page in PAGES if SOURCE / page not in linked] == ["README.md"]
