"""`robotrial check-world`: check that a trial in a world depends on nothing but itself."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.table import Table
from rich.text import Text

import robotrial
from robotrial.cli.run_flags import parse_with_options
from robotrial.config.options import Role
from robotrial.runner.config import RunConfig

_COMMON_OPTIONS = ("task", "episode_indices", "seed", "obs_mode", "image_size", "physics")
"""The options of every run that say which world is checked, and what is observed in it."""


@dataclass(frozen=True)
class Arguments:
    """Check that a world's resets repeat, its slots do not leak and its first frame is fresh. Status 1 if not.

    The first three of the chosen episodes are played. Without --obs-mode both images and state are observed,
    but a world that renders only on demand needs an --obs-mode that names rgb.
    """

    steps: int = 20
    """How many random actions each episode gets."""
    tolerance: float = 0.0
    """The largest difference that counts as none, for a world that repeats only statistically, as on a GPU."""


def main(arguments: Sequence[str]) -> int:
    """Run the checks and print their table. Returns 1 if any failed."""
    names = [*_COMMON_OPTIONS, *_options_of_worlds()]
    parsed, options = parse_with_options("check-world", Arguments, arguments, names)
    result = robotrial.check_world(steps=parsed.steps, tolerance=parsed.tolerance, **options)

    _print_table(result.findings)
    for note in result.notes:
        print(f"Note: {note}")
    num_passed = len(result.findings) - len(result.failures)
    print(f"Checks passed: {num_passed} of {len(result.findings)}.")
    return 0 if result.ok else 1


def _options_of_worlds() -> Iterator[str]:
    """The options by which robotrial's worlds choose their episodes or set their rules."""
    for name, declared in RunConfig.declared().items():
        if declared.is_of_a_world and declared.role in (Role.EPISODES, Role.RULES):
            yield name


def _print_table(findings: Mapping[str, str | None]) -> None:
    table = Table("Check", "Result", "Finding", box=None, pad_edge=False)
    for name, finding in findings.items():
        if finding:
            table.add_row(name, Text("failed", "red"), Text(finding))
        else:
            table.add_row(name, Text("passed", "green"), Text(""))
    Console().print(table)
