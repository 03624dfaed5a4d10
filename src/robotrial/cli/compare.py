"""The command `robotrial compare`."""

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
"""The exit status with which `--fail-on-regression` reports a worse run."""


@dataclass(frozen=True)
class Arguments:
    """Say whether one of two or more runs is really better, scene by scene where they have the same scenes."""

    runs: Annotated[list[Path], tyro.conf.Positional]
    """Run folders, results made without robotrial, or counts such as 14/20. The first is the baseline."""
    names: str = ""
    """A name for each run, as in base,mimicgen. Unset: its label name=, else its folder's."""
    label: Annotated[list[str], tyro.conf.UseAppendAction] = field(default_factory=list)
    """A fact about one run, as in base:steps=60000. Before the colon goes its folder, or its entry of --names."""
    force: bool = False
    """Compare runs under unlike protocols, on the episodes that they share."""
    unpaired: bool = False
    """Pair no episodes, as where their numbers do not stand for scenes."""
    json: bool = False
    """Print JSON."""
    markdown: bool = False
    """Print Markdown."""
    html: Path | None = None
    """Also write a page to this file."""
    fail_on_regression: bool = False
    """Exit with status 3 if a later run is significantly worse than the first, and 1 if a verdict is withheld."""


def main(arguments: Sequence[str]) -> int:
    """Compare the runs that the arguments name, print the result, and return the exit status."""
    parsed = parse("compare", Arguments, arguments)
    if parsed.json and parsed.markdown:
        raise InputError("--json and --markdown exclude each other. Give one.")

    names = []
    if parsed.names:
        names = [name.strip() for name in parsed.names.split(",")]
    labels = _labels_by_run(parsed, names)
    comparison = robotrial.compare(
        parsed.runs, force=parsed.force, names=names, labels=labels, unpaired=parsed.unpaired
    )

    _print_comparison(comparison, parsed)
    if parsed.html:
        from robotrial.outputs.report import write_comparison

        page = write_comparison(comparison, parsed.html)
        print(f"Report: {page}", file=sys.stderr)
    if parsed.fail_on_regression:
        return _report_regressions(comparison)
    return 0


def _labels_by_run(parsed: Arguments, names: list[str]) -> list[dict[str, str]]:
    """The values of `--label`, as one dict for each run."""
    labels: list[dict[str, str]] = [{} for _ in parsed.runs]
    for label in parsed.label:
        run_and_key, _, value = label.rpartition("=")
        run, _, key = run_and_key.rpartition(":")
        if not (run and key and value):
            raise InputError(f"--label is {label!r}. Write it as RUN:KEY=VALUE, as in {parsed.runs[0]}:steps=30000.")
        position = _find_run(run, parsed.runs, names)
        labels[position][key] = value
    return labels


def _find_run(run: str, folders: list[Path], names: list[str]) -> int:
    """The position of the one run that `run` stands for: an entry of `--names`, or else a folder or its name."""
    positions = [position for position, name in enumerate(names[: len(folders)]) if name == run]
    if not positions:
        positions = [position for position, folder in enumerate(folders) if Path(run) == folder or run == folder.name]
    if len(positions) != 1:
        raise unknown("run", run, names or [str(folder) for folder in folders])
    return positions[0]


def _print_comparison(comparison: "robotrial.Comparison", parsed: Arguments) -> None:
    from rich.console import Console

    from robotrial.outputs.comparison.markdown import as_markdown
    from robotrial.outputs.comparison.terminal import print_comparison

    if parsed.json:
        print(json.dumps(comparison.to_json(), indent=2))
    elif parsed.markdown:
        print(as_markdown(comparison), end="")
    else:
        print_comparison(comparison, Console())


def _report_regressions(comparison: "robotrial.Comparison") -> int:
    """Name the runs that fail `--fail-on-regression`, and return the exit status."""
    if comparison.regressions:
        worse = ", ".join(comparison.regressions)
        print(f"Worse than {comparison.runs[0].name}: {worse}", file=sys.stderr)
        return REGRESSION
    if comparison.undecided:
        undecided = ", ".join(comparison.undecided)
        print(f"No verdict on {undecided}: too many trials lack a trustworthy score.", file=sys.stderr)
        return 1
    return 0
