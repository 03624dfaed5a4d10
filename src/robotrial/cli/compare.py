"""`robotrial compare`."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import tyro

import robotrial
from robotrial.cli.parsing import parse
from robotrial.helpers.errors import InputError, unknown

REGRESSION = 3


@dataclass(frozen=True)
class Arguments:
    """Pair two or more runs by episode, and say whether one is really better."""

    runs: Annotated[list[Path], tyro.conf.Positional]
    """Run folders, or results made without robotrial. The first is the baseline."""
    names: str = ""
    """A name for each run, as in base,mimicgen. Unset: its label name=, else its folder's."""
    label: Annotated[list[str], tyro.conf.UseAppendAction] = field(default_factory=list)
    """A fact about one run, as in base:steps=60000. Before the colon goes its folder, or its entry of --names."""
    force: bool = False
    """Compare runs under unlike protocols, on the episodes that they share."""
    json: bool = False
    """Print JSON."""
    markdown: bool = False
    """Print Markdown."""
    html: Path | None = None
    """Also write a page to this file."""
    fail_on_regression: bool = False
    """Exit with status 3 if a later run is significantly worse than the first, and 1 if a verdict is withheld."""


def main(arguments: Sequence[str]) -> int:
    parsed = parse("compare", Arguments, arguments)
    if parsed.json and parsed.markdown:
        raise InputError("--json and --markdown exclude each other. Give one.")
    names = [name.strip() for name in parsed.names.split(",")] if parsed.names else []
    comparison = robotrial.compare(parsed.runs, force=parsed.force, names=names, labels=_labels(parsed, names))
    _print(comparison, parsed)
    if parsed.html:
        from robotrial.outputs.report import write_comparison

        print(f"Report: {write_comparison(comparison, parsed.html)}", file=sys.stderr)
    if parsed.fail_on_regression and comparison.regressions:
        print(f"Worse than {comparison.runs[0].name}: {', '.join(comparison.regressions)}", file=sys.stderr)
        return REGRESSION
    if parsed.fail_on_regression and comparison.undecided:
        names_text = ", ".join(comparison.undecided)
        print(f"No verdict on {names_text}: too many trials lack a trustworthy score.", file=sys.stderr)
        return 1
    return 0


def _labels(parsed: Arguments, names: list[str]) -> list[dict[str, str]]:
    labels: list[dict[str, str]] = [{} for _ in parsed.runs]
    known = [str(path) for path in parsed.runs]
    for label in parsed.label:
        left, _, value = label.rpartition("=")
        run, _, key = left.rpartition(":")
        if not (run and key and value):
            raise InputError(f"--label is {label!r}. Write it as RUN:KEY=VALUE, as in {known[0]}:steps=30000.")
        places = [at for at, name in enumerate(names[: len(labels)]) if name == run]
        places = places or [at for at, path in enumerate(parsed.runs) if Path(run) == path or run == path.name]
        if len(places) != 1:
            raise unknown("run", run, names or known)
        labels[places[0]][key] = value
    return labels


def _print(comparison: "robotrial.Comparison", parsed: Arguments) -> None:
    from rich.console import Console

    from robotrial.outputs.comparison.documents import as_markdown
    from robotrial.outputs.comparison.terminal import print_comparison

    if parsed.json:
        print(json.dumps(comparison.to_json(), indent=2))
    elif parsed.markdown:
        print(as_markdown(comparison), end="")
    else:
        print_comparison(comparison, Console())
