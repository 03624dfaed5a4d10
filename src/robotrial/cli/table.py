"""The command `robotrial table`."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import tyro

import robotrial
from robotrial.cli.parsing import parse
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import replacing

_Format = Literal["markdown", "latex", "csv"]
_FORMATS_BY_SUFFIX: dict[str, _Format] = {".tex": "latex", ".csv": "csv"}


@dataclass(frozen=True)
class Arguments:
    """Give the success of policies by suite or task, with intervals and the protocol, as a table for a paper."""

    runs: Annotated[list[Path], tyro.conf.Positional]
    """Run folders, or results made without robotrial."""
    format: _Format | None = None
    """Unset: latex if --output ends in .tex, csv if in .csv, and else markdown."""
    by: Literal["suite", "task"] | None = None
    """What the columns are. Unset: suites if there are several, and else tasks."""
    names: str = ""
    """A name for each run, as in base,base,tuned,tuned. Runs of one name are one row. Unset: its label name=."""
    force: bool = False
    """Let a column have runs under unlike protocols, and say so in the table."""
    real: Annotated[list[Path], tyro.conf.UseAppendAction] = field(default_factory=list)
    """A file with the same policies' results on a real robot. It adds how well the simulation ranks them."""
    output: Path | None = None
    """Write the table to this file, and not to the standard output."""


def main(arguments: Sequence[str]) -> int:
    """Make the table of the runs that the arguments name, and print or write it."""
    parsed = parse("table", Arguments, arguments)
    names = []
    if parsed.names:
        names = [name.strip() for name in parsed.names.split(",")]
    table = robotrial.table(parsed.runs, by=parsed.by, names=names, force=parsed.force, real=parsed.real)

    from robotrial.outputs.table import as_text

    if parsed.output is None:
        print(as_text(table, parsed.format or "markdown"), end="")
        return 0

    output = parsed.output.expanduser()
    text_format = parsed.format or _FORMATS_BY_SUFFIX.get(output.suffix.lower(), "markdown")
    _write(as_text(table, text_format), output, [*parsed.runs, *parsed.real])
    print(f"Table: {output}", file=sys.stderr)
    return 0


def _write(text: str, output: Path, inputs: Sequence[Path]) -> None:
    if any(output.resolve() == path.expanduser().resolve() for path in inputs):
        raise InputError(f"The table would replace {output}, which it is made from. Choose another --output.")
    try:
        with replacing(output) as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}. Choose another --output.") from error
