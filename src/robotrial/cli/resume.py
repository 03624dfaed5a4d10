"""The command `robotrial resume`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

import robotrial
from robotrial.cli.run_flags import parse_own_flags, parse_run


@dataclass(frozen=True)
class Arguments:
    """Finish a run. Its options are kept. Those that say how it is run can be changed, but not its protocol."""

    folder: Annotated[Path, tyro.conf.Positional]
    """The folder of a run, or of a stress test."""
    config: Path | None = None
    """A TOML file of these options. Flags override it."""
    retry_errors: bool = False
    """Also run the trials again that ended in an error."""


def main(arguments: Sequence[str]) -> int:
    """Run the command with these words of the command line, and return its exit status."""
    folder = parse_own_flags("resume", Arguments, arguments).folder

    from robotrial.results.store import open_store
    from robotrial.workflows.resume import stored_config
    from robotrial.workflows.stress.request import is_stress_folder

    if is_stress_folder(folder.expanduser()):
        return _resume_stress(folder.expanduser(), arguments)

    with open_store(folder.expanduser()) as store:
        stored = stored_config(store.header())
    parsed, config = parse_run("resume", Arguments, arguments, stored)
    options = config.changes_from(stored)
    result = robotrial.resume(folder, retry_errors=parsed.retry_errors, progress=True, **options)
    return result.exit_status


def _resume_stress(folder: Path, arguments: Sequence[str]) -> int:
    from robotrial.workflows.stress.run import resume_stress, stored_options

    stored = stored_options(folder)
    parsed, config = parse_run("resume", Arguments, arguments, stored)
    options = config.changes_from(stored)
    return resume_stress(folder, retry_errors=parsed.retry_errors, progress=True, **options).exit_status
