"""The command `robotrial tasks`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

import tyro

from robotrial.cli.parsing import parse


@dataclass(frozen=True)
class Arguments:
    """List the benchmarks that --task knows by name, and say which are installed."""

    names: Annotated[list[str], tyro.conf.Positional] = field(default_factory=list)
    """Show the tasks, settings and sources of these benchmarks or files."""
    json: bool = False
    """Print all of it as JSON."""


def main(arguments: Sequence[str]) -> int:
    """Print the list, or the named benchmarks."""
    parsed = parse("tasks", Arguments, arguments)

    from rich.console import Console  # After the flags are read, so that --help is quick.

    from robotrial.outputs.tasks import print_list, print_protocol
    from robotrial.workflows.tasks import list_benchmarks

    benchmarks = list_benchmarks(parsed.names)
    if parsed.json:
        print(json.dumps(benchmarks, indent=2))
    elif parsed.names:
        for benchmark in benchmarks:
            print_protocol(benchmark, Console())
    else:
        print_list(benchmarks, Console())
    return 0
