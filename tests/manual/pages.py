"""The manual's pages, taken apart."""

import re
from dataclasses import dataclass

from built import SOURCE

PAGES = sorted(
    str(path.relative_to(SOURCE))
    for pattern in ("*.md", "docs/*.md", "models/*.md")
    for path in SOURCE.glob(pattern)
)
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.S | re.M)
INDENTED = re.compile(r"(?<=\n\n)(?:    \S.*\n)+")


@dataclass
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def text_of(page):
    return (SOURCE / page).read_text()


def prose_of(page):
    """Without its fenced blocks, but with the same line numbers."""
    return FENCED.sub(lambda block: "\n" * block[0].count("\n"), text_of(page))


def blocks_of(page):
    """An indented block counts as shell commands, and so does a command in a sentence if it has an output."""

    def find(pattern, text):
        return [(text.count("\n", 0, found.start()) + 1, found) for found in re.finditer(pattern, text)]

    prose = prose_of(page)
    blocks = [Block(page, line, *found.groups()) for line, found in find(FENCED, text_of(page))]
    blocks += [Block(page, line, "sh", found[0]) for line, found in find(INDENTED, prose)]
    blocks += [Block(page, line, "sh", found[1]) for line, found in find(r"`(kpconv [^`]* -o [^`]*)`", prose)]
    return sorted(blocks, key=lambda block: block.line)


def blocks_in(language, pages=PAGES):
    return [block for page in pages for block in blocks_of(page) if block.language == language]


def commands_in(pages=PAGES):
    lines = "\n".join(block.text for block in blocks_in("sh", pages)).replace("\\\n", " ").splitlines()
    return list(filter(None, (re.sub(r"(^|\s)#.*", "", line).strip() for line in lines)))


def is_a_call_of_the_program(command):
    return re.match(r"(build/release/bin/)?kpconv ", command) is not None


def is_a_compiler_call(command):
    return command.startswith(("g++ ", "cc "))
