"""A table of results as Markdown, LaTeX or CSV."""

from typing import Literal

from robotrial.comparison.table.model import Table
from robotrial.outputs.table.csv_lines import as_csv
from robotrial.outputs.table.latex import as_latex
from robotrial.outputs.table.markdown import as_markdown


def as_text(table: Table, text_format: Literal["markdown", "latex", "csv"]) -> str:
    """The text that `robotrial table` prints."""
    writers = {"markdown": as_markdown, "latex": as_latex, "csv": as_csv}
    return writers[text_format](table)
