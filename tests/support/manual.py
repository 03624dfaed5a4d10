"""Reading the pages of the manual."""

import re
import shlex
from typing import NamedTuple

_BLOCK = re.compile(r"^(?P<skip><!-- not run: .+? -->\n)?```(?P<language>\w*)\n(?P<text>(?s:.*?))^```$", re.MULTILINE)
_TABLE = re.compile(r"(?:^\|.*\|\n)+", re.MULTILINE)


class Block(NamedTuple):
    """A block of code."""

    language: str
    text: str
    is_skipped: bool


def blocks(page):
    """Return a page's blocks of code."""
    matches = _BLOCK.finditer(page.read_text())
    return [Block(match["language"], match["text"], bool(match["skip"])) for match in matches]


def prose(page):
    """Return a page's text without its blocks of code."""
    return _BLOCK.sub("", page.read_text())


def shell_commands(block):
    """Return the words of each command in a shell block."""
    lines = block.text.replace("\\\n", " ").splitlines()
    commands = [shlex.split(line, comments=True) for line in lines]
    return [words for words in commands if words]


def tables(page):
    """Yield each table of a page as rows of cells, of which the first is its heading."""
    for table in _TABLE.findall(prose(page)):
        heading, _, *rows = table.splitlines()
        yield [[cell.strip() for cell in row.split("|")[1:-1]] for row in (heading, *rows)]
