"""A comparison as Markdown."""

import re
from collections.abc import Sequence

from robotrial.comparison.model import Comparison
from robotrial.outputs.comparison.tables import Table, tables

_MARKUP = re.compile(
    r"[\\`*\[\]>|&~$]"
    r"|<(?! )"  # The start of a tag, but not the sign in `< 0.001`.
    r"|(?<![^\W_])_|_(?![^\W_])"  # An underscore inside a word is safe as it is.
)


def as_markdown(comparison: Comparison) -> str:
    """The text that `robotrial compare --markdown` prints: the verdict, the warnings and the tables."""
    blocks = [f"**{escape(comparison.verdict)}**"]
    if comparison.warnings:
        blocks.append("\n".join(f"- Warning: {escape(warning)}" for warning in comparison.warnings))

    for table in tables(comparison):
        blocks.append(f"### {escape(table.title)}")
        blocks.append(_format_table(table))
        blocks += [escape(note) for note in table.notes]
    return "\n\n".join(blocks) + "\n"


def _format_table(table: Table) -> str:
    rule = ["---"] * len(table.header)
    return "\n".join(_format_row(row) for row in [table.header, rule, *table.rows])


def _format_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(map(escape, cells)) + " |"


def escape(text: str) -> str:
    """Text on one line, in which names and prompts cannot be taken for markup."""
    one_line = " ".join(text.split())
    return _MARKUP.sub(r"\\\g<0>", one_line)
