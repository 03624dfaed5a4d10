"""`robotrial resume`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

import robotrial
from robotrial.cli.parsing import configured, parse
from robotrial.config import RunConfig


@dataclass(frozen=True)
class Arguments:
    """Finish a run. Its options are kept. Those that say how it is run can be changed, but not its protocol."""

    folder: Annotated[Path, tyro.conf.Positional]
    """The run's folder."""
    run: Annotated[RunConfig, tyro.conf.arg(name="")]
    config: Path | None = None
    """A TOML file of these options. Flags override it."""
    retry_errors: bool = False
    """Also run the trials again that ended in an error."""


class _Unchecked(RunConfig):
    def _check_values(self) -> None:
        """A flag may need one that the run has stored, as --stop-when-decided needs --baseline."""


@dataclass(frozen=True)
class _Flags(Arguments):
    __doc__ = Arguments.__doc__
    run: Annotated[_Unchecked, tyro.conf.arg(name="")]


def main(arguments: Sequence[str]) -> int:
    folder = parse("resume", _Flags, arguments, warn=False).folder

    from robotrial.results.store import open_store

    with open_store(folder.expanduser()) as store:
        stored = RunConfig(**store.header().args)
    parsed = parse("resume", Arguments, arguments, Arguments(folder, configured(arguments, stored)))
    options = parsed.run.changes_from(stored)
    result = robotrial.resume(folder, retry_errors=parsed.retry_errors, progress=True, **options)
    return result.exit_status
