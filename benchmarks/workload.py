"""The workloads that the benchmarks share, and the trivial policies that are served for them.

"The workload" is that of the blocks world. The release serves these policies too, so this file imports only names
that the release has.
"""

import shlex
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from math import pi
from pathlib import Path
from typing import Any

import numpy as np

import robotrial
from robotrial.runner import machine

STEPS = 250
"""The control steps of one episode."""
HORIZON = 25
"""The steps of one chunk of actions."""
SIDE = 224
"""The width and height of each camera's image, in pixels."""

OPTIONS: dict[str, Any] = {"problem": "stack3", "episode_length_s": 10, "action_horizon": HORIZON, "videos": "none"}

_CENTRE = (0.0, -pi / 4, 0.0, -3 * pi / 4, 0.0, pi / 2, 0.0, 0.0)
"""The action about which the arm sways: its joint angles at the start, and last the gripper's command."""
_AMPLITUDES = (0.4, 0.1, 0, 0.1, 0, 0.1, 0.4, 1)
"""How far each joint sways in radians, and last the gripper's command."""
_STEPS_PER_RADIAN = 20

_HAND_HORIZON = 5
"""The steps of one chunk in LIBERO, robosuite and RoboCasa."""
_HAND_AMPLITUDES = (0.2, 0.2, 0.1, 0.1, 0.1, 0.1)
"""The largest commands for the hand's position and orientation. The gripper's command follows them."""
_OPEN_GRIPPER = -1


@dataclass(frozen=True)
class Workload:
    """A task, and a served policy under which each of its trials runs to the time limit."""

    options: dict[str, Any]
    """The options of a run."""
    steps: int
    """The control steps of one episode."""
    side: int
    """The width and height of each camera's image, in pixels."""
    policy: str
    """The name of a class of this file."""
    policy_args: dict[str, Any] = field(default_factory=dict)
    num_tasks: int = 1
    """How many tasks take turns in the episodes."""

    @property
    def horizon(self) -> int:
        """The steps of one chunk of actions."""
        return self.options["action_horizon"]

    @property
    def cameras(self) -> dict[str, Any]:
        """The options that give the policy its images."""
        return {"image_size": f"{self.side}x{self.side}"}


BLOCKS = Workload(OPTIONS, STEPS, SIDE, "Sway")
CAMERAS = BLOCKS.cameras

LIBERO = Workload(
    {"task": "libero_spatial", "action_horizon": _HAND_HORIZON}, steps=220, side=256, policy="SwayHand", num_tasks=10
)
# The release rounds the time limit of these two up to a multiple of 16 steps.
ROBOSUITE = Workload(
    {"task": "Lift", "episode_length_s": 12, "action_horizon": _HAND_HORIZON}, steps=240, side=256, policy="SwayHand"
)
ROBOCASA = replace(
    ROBOSUITE,
    options=ROBOSUITE.options
    | {"task": "PickPlaceCounterToCabinet", "robosuite_args": '{"layout_ids": [1, 2], "style_ids": [1, 2]}'},
    policy_args={"action_size": 12},
)


def sway(steps: np.ndarray) -> np.ndarray:
    """Return actions that wave the arm above the blocks, so that every trial runs to its time limit.

    Args:
        steps: The step that each environment has reached, of shape (B,).

    Returns:
        A chunk of shape (HORIZON, B, 8).
    """
    actions = _CENTRE + _wave(steps, HORIZON) * _AMPLITUDES
    return actions.astype(np.float32)


def _wave(steps: np.ndarray, horizon: int) -> np.ndarray:
    """Return a sine of shape (horizon, B, 1) over the chunks that start at these steps."""
    chunk_steps = steps + np.arange(horizon)[:, None]
    return np.sin(chunk_steps / _STEPS_PER_RADIAN)[..., None]


class Sway(robotrial.BasePolicy):
    """A policy that plays `sway`, and can stand in for a slow model.

    Args:
        delay_s: With a `log`, each call takes at least this long, whatever its batch.
        log: A file that gains a line for each call: its start and its end, by `time.monotonic`.
    """

    reproducible = True

    def __init__(self, delay_s: float = 0.0, log: str | None = None) -> None:
        self._delay_s = delay_s
        self._log = log

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Return the next chunk for each environment, and log the call."""
        start = time.monotonic()
        actions = self._chunk(obs["__step__"])
        if self._log:
            time.sleep(self._delay_s)
            with Path(self._log).open("a") as file:
                print(start, time.monotonic(), file=file)
        return {"actions": actions}

    def _chunk(self, steps: np.ndarray) -> np.ndarray:
        return sway(steps)


class SwayHand(Sway):
    """A policy that waves the open hand above its start in LIBERO, robosuite or RoboCasa.

    Args:
        action_size: The length of the task's action. What follows the gripper's command stays 0.
        **logging: The arguments of `Sway`.
    """

    def __init__(self, action_size: int = 7, **logging: Any) -> None:
        super().__init__(**logging)
        self._action_size = action_size

    def _chunk(self, steps: np.ndarray) -> np.ndarray:
        gripper_column = len(_HAND_AMPLITUDES)
        actions = np.zeros((_HAND_HORIZON, len(steps), self._action_size), dtype=np.float32)
        actions[..., :gripper_column] = _wave(steps, _HAND_HORIZON) * _HAND_AMPLITUDES
        actions[..., gripper_column] = _OPEN_GRIPPER
        return actions


def busy_share(log: Path) -> float:
    """Return the share of the time that `Sway` spent in calls, from the first call in its log to the last."""
    starts, ends = np.loadtxt(log).T
    busy_s = (ends - starts).sum()
    total_s = ends[-1] - starts[0]
    return float(busy_s / total_s)


def serve_command(policy_args: str = "{}", policy: str = "Sway") -> str:
    """Return the `--serve` command for a policy of this file, whose arguments are given as JSON."""
    folder = shlex.quote(str(Path(__file__).parent))
    arguments = ["-m", "robotrial", "serve", f"workload:{policy}", "--policy-args", policy_args]
    serve = shlex.join([sys.executable, *arguments])
    return f"cd {folder} && {serve} --port {{port}}"


def gpu_names() -> str:
    """Return the names of this machine's GPUs, or "none", for the first line of a benchmark's output."""
    names = [card.name for card in machine.gpus()]
    return ", ".join(names) or "none"


@contextmanager
def finished_run(**options: Any) -> Iterator[tuple[robotrial.RunResult, float]]:
    """Run the workload in a temporary folder. Yield the result, and the seconds from the call to the last file."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        options = OPTIONS | {"serve": serve_command(), "output_dir": folder} | options
        result = robotrial.run(**options)
        if not result.complete:
            raise RuntimeError(f"Not every trial was scored: {result.errors}")
        yield result, time.monotonic() - start
