"""A table of results as Markdown."""

from robotrial.comparison.table.model import Table
from robotrial.outputs.comparison.markdown import escape
from robotrial.outputs.table.layout import Figure, Grid, grids


def as_markdown(table: Table) -> str:
    """Each printed table, followed by its caption and its notes."""
    blocks = []
    for grid in grids(table):
        blocks.append(_format_grid(grid))
        blocks.append(_text(grid.caption))
        if grid.notes:
            blocks.append("\n".join(f"- Note: {_text(note)}" for note in grid.notes))
    return "\n\n".join(blocks) + "\n"


def _format_grid(grid: Grid) -> str:
    """The rows, padded so that they also line up in a terminal."""
    rows = [[_text(heading) for heading in (grid.corner, *grid.headings)]]
    for line in grid.lines:
        rows.append([_text(line.name), *map(_format_figure, line.figures)])

    widths = [max(map(len, texts)) for texts in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = []
    for row in rows:
        padded = [text.ljust(width) for text, width in zip(row, widths, strict=True)]
        lines.append(f"| {' | '.join(padded)} |")
    return "\n".join(lines)


def _format_figure(figure: Figure) -> str:
    words = [f"**{figure.value}**" if figure.bold else figure.value]
    if figure.interval:
        words.append(figure.interval)
    if figure.remarks:
        words.append(f"({', '.join(figure.remarks)})")
    return " ".join(words)


def _text(text: str) -> str:
    """Text without markup, and without characters that would steer a terminal."""
    printable = [character if character.isprintable() else " " for character in text]
    return escape("".join(printable))
