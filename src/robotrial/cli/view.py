"""The command `robotrial view`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

import robotrial
from robotrial.cli.parsing import parse


@dataclass(frozen=True)
class Arguments:
    """Serve the pages of a run, a sweep, a diagnosis or a stress test, and draw videos when they are asked for."""

    folders: Annotated[list[Path], tyro.conf.Positional]
    """The folder to view, whose command may still be going. Several runs are compared, with the baseline first."""
    host: str = "127.0.0.1"
    """0.0.0.0 lets other machines connect, and anyone on them read the folder."""
    port: int = 8400
    """0 picks a free one."""
    allow_hosts: tuple[str, ...] = ()
    """Further names or addresses under which the viewer may be asked, such as that of a proxy."""
    force: bool = False
    """Compare runs under unlike protocols, with a warning."""
    unpaired: bool = False
    """Compare runs without pairing their episodes."""


def main(arguments: Sequence[str]) -> int:
    """Serve the folders that the arguments name until the process is stopped. Returns the exit status."""
    options = dict(vars(parse("view", Arguments, arguments)))
    with robotrial.view(*options.pop("folders"), **options) as viewer, suppress(KeyboardInterrupt):
        print(f"Viewing at {viewer.url}", flush=True)
        if viewer.baseline_url is not None:
            print(f"Against its baseline: {viewer.baseline_url}", flush=True)
        viewer.wait()
    return 0
