"""`robotrial check-world`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from rich.console import Console
from rich.table import Table
from rich.text import Text

import robotrial
from robotrial.cli.parsing import parse
from robotrial.config.common import ObsMode


@dataclass(frozen=True)
class Arguments:
    """Check that a world's resets repeat, its slots do not leak and its first frame is fresh. Status 1 if not."""

    task: str | None = None
    """A Task of your own as package.module:Name, or any other --task of robotrial run."""
    task_args: str = "{}"
    """Further arguments of gymnasium.make, as a JSON object."""
    success_key: str = "success"
    """The key of success in a Gymnasium environment's evaluate() or info."""
    robosuite_args: str = "{}"
    """Further arguments of robosuite.make, as a JSON object."""
    problem: str | None = None
    """Check the blocks world on this problem."""
    dataset_path: Path | None = None
    """Check the blocks world on this dataset."""
    replay_state_root: Path | None = None
    """Check RoboCasa or robosuite on these saved episodes."""
    episode_indices: str | None = None
    """The three episodes to play. Unset: the first."""
    seed: int = 0
    """Seeds the scenes that are sampled."""
    steps: int = 20
    """How many random actions each episode gets."""
    tolerance: float = 0.0
    """The largest difference that counts as none, for a world that repeats only statistically."""
    obs_mode: ObsMode | None = None
    """What is observed. Unset: images and state, but a Gymnasium environment renders only if this names rgb."""
    image_size: str | None = None
    """The width and height of the images, as in 64x64. Unset: the world's own."""
    physics: Literal["cpu", "gpu"] = "cpu"
    """gpu needs a --tolerance."""


def main(arguments: Sequence[str]) -> int:
    result = robotrial.check_world(**asdict(parse("check-world", Arguments, arguments)))
    table = Table("Check", "Result", "Finding", box=None, pad_edge=False)
    for name, found in result.findings.items():
        table.add_row(name, Text("failed", "red") if found else Text("passed", "green"), Text(found or ""))
    Console().print(table)
    for note in result.notes:
        print(f"Note: {note}")
    print(f"Checks passed: {len(result.findings) - len(result.failures)} of {len(result.findings)}.")
    return 0 if result.ok else 1
