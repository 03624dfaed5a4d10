"""A table of results as LaTeX floats, to `\\input` into a paper of one or two columns."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from robotrial.comparison.table.model import Table
from robotrial.outputs.table.latex_text import escape
from robotrial.outputs.table.layout import MOST_COLUMNS, Figure, Grid, Line, grids

PREAMBLE = r"\usepackage{booktabs,graphicx}"

_PAGE_LINES = 40
"""The lines of small type that fit into one float, on the small page of the class `article`."""
_SPACE_LINES = 0.3
"""The space below a row of several lines."""
_LINE_CHARACTERS = 75
"""About how many characters of a caption or a note fit into one line of that page."""
_NAME_CHARACTERS = 40
_NAME_CHARACTERS_BESIDE_FEW = 65
_HEADING_CHARACTERS = 18
_FEW_COLUMNS = 2
"""Up to this many, there is room for long names, and for each interval beside its rate."""


def as_latex(table: Table) -> str:
    """The floats. A table that is too long or too wide for one page is continued in further floats."""
    floats: list[str] = []
    for grid in grids(table):
        floats += map(_format_float, _pages(grid))
    return f"% The preamble needs {PREAMBLE}\n" + "\n\n".join(floats) + "\n"


def _pages(grid: Grid) -> Iterator[Grid]:
    """Parts of the grid that each fit a page. The first has the caption, and the notes follow the last row."""
    caption = grid.caption
    blocks = _column_blocks(grid)
    for block in blocks:
        notes = grid.notes if block is blocks[-1] else ()
        items: list[Line | str] = [*block.lines, *notes]
        while items:
            count = _count_fitting(items, room=_PAGE_LINES - _height(caption))
            page_lines = [item for item in items[:count] if isinstance(item, Line)]
            page_notes = tuple(item for item in items[:count] if isinstance(item, str))
            yield replace(block, caption=caption, lines=page_lines, notes=page_notes)
            items = items[count:]
            caption = "Continued from the previous table."


def _column_blocks(grid: Grid) -> list[Grid]:
    """The grid cut into as few blocks of about equal width as the page needs."""
    n_blocks = math.ceil(len(grid.headings) / MOST_COLUMNS)
    width = math.ceil(len(grid.headings) / n_blocks)
    blocks = []
    for start in range(0, len(grid.headings), width):
        part = slice(start, start + width)
        lines = [replace(line, figures=line.figures[part]) for line in grid.lines]
        blocks.append(replace(grid, headings=grid.headings[part], lines=lines))
    return blocks


def _count_fitting(items: Sequence[Line | str], room: float) -> int:
    """How many of the first items fit into this many lines. It is at least 1."""
    for count, item in enumerate(items):
        room -= _height(item)
        if room < 0:
            return max(1, count)
    return len(items)


def _height(item: Line | str) -> float:
    """The height of a row or a paragraph, in lines."""
    if isinstance(item, str):
        return math.ceil(len(item) / _LINE_CHARACTERS)
    heights = [len(_figure_lines(figure, len(item.figures))) for figure in item.figures]
    height = max(len(_name_lines(item)), *heights)
    if height > 1:
        return height + _SPACE_LINES
    return height


def _format_float(grid: Grid) -> str:
    # The empty short caption keeps a long one out of the list of tables.
    source = [r"\begin{table*}[tp]", r"\centering", rf"\caption[]{{{escape(grid.caption)}}}", r"\smallskip\small"]
    if grid.lines:
        source += _format_tabular(grid)
    if grid.notes:
        source.append(r"\par\smallskip\raggedright\footnotesize")
        source += [rf"{escape(note)}\par" for note in grid.notes]
    source.append(r"\end{table*}")
    return "\n".join(source)


def _format_tabular(grid: Grid) -> list[str]:
    """The rows, in a box that shrinks if it is wider than the page."""
    headings = [_stacked(_wrapped(heading, _HEADING_CHARACTERS), "b", "c") for heading in grid.headings]
    source = [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'c' * len(headings)}}}",
        r"\toprule",
        _format_row([escape(grid.corner), *headings]),
        r"\midrule",
    ]
    for line in grid.lines:
        if line.is_average and line is not grid.lines[0]:
            source.append(r"\midrule")
        name = _stacked(_name_lines(line), "t", "l")
        figures = [_stacked(_figure_lines(figure, len(line.figures)), "t", "c") for figure in line.figures]
        source.append(_format_row([name, *figures]))
        if _height(line) > 1 and line is not grid.lines[-1]:
            source.append(r"\addlinespace[3pt]")
    return [*source, r"\bottomrule", r"\end{tabular}}"]


def _format_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _figure_lines(figure: Figure, n_columns: int) -> list[str]:
    """The value, with its interval beside it if there is room, and each remark below."""
    value = escape(figure.value)
    if figure.value.startswith("-"):
        value = f"${figure.value}$"
    if figure.bold:
        value = rf"\textbf{{{value}}}"

    lines = [value]
    if figure.interval:
        lines.append(rf"{{\scriptsize {figure.interval}}}")
    if n_columns <= _FEW_COLUMNS:
        lines = [" ".join(lines)]
    return lines + [rf"{{\scriptsize {escape(remark)}}}" for remark in figure.remarks]


def _name_lines(line: Line) -> list[str]:
    if len(line.figures) <= _FEW_COLUMNS:
        return _wrapped(line.name, _NAME_CHARACTERS_BESIDE_FEW)
    return _wrapped(line.name, _NAME_CHARACTERS)


def _wrapped(text: str, width: int) -> list[str]:
    return [escape(line) for line in textwrap.wrap(text, width)]


def _stacked(lines: Sequence[str], anchor: str, alignment: str) -> str:
    """Lines above each other in one cell. `anchor` is `t` or `b`, for the line that is level with the other cells."""
    if len(lines) == 1:
        return lines[0]
    body = r"\\".join(lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{alignment}@{{}}}}{body}\end{{tabular}}"
