"""The flags of `robotrial slice`, which copies a part of a replay set."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from robotrial.cli.parsing import parse


@dataclass(frozen=True)
class Arguments:
    """Copy the episodes of some objects from a replay set to a new one."""

    source: Annotated[Path, tyro.conf.Positional]
    """The replay set's folder."""
    output: Annotated[Path, tyro.conf.Positional]
    """The new set's folder."""
    objects: tuple[str, ...] = ()
    """Objects or categories, as donut/donut_5,teapot. Unset: all."""
    per_object: int | None = None
    """Keep only the first N episodes of each object."""


def main(arguments: Sequence[str]) -> int:
    """Copy the chosen episodes, say how many they are, and return the exit status."""
    parsed = parse("slice", Arguments, arguments)

    from robotrial.workflows.collect import slice_set

    indices = slice_set(parsed.source, parsed.output, parsed.objects, parsed.per_object)
    print(f"Episodes in {parsed.output}: {len(indices)}. They keep their numbers, on which the policy's seeds depend.")
    return 0
