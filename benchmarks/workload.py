"""The workload that the benchmarks share, and the trivial policy that is served for it."""

import shlex
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import robotrial
from robotrial.runner import machine
from robotrial.worlds.blocks.workcell import HOME

STEPS = 250
"""The control steps of one episode."""
HORIZON = 25
"""The steps of one chunk of actions."""
SIDE = 224
"""The width and height of each camera's image, in pixels."""

OPTIONS: dict[str, Any] = {"problem": "stack3", "episode_length_s": 10, "action_horizon": HORIZON, "videos": "none"}
CAMERAS: dict[str, Any] = {"image_size": f"{SIDE}x{SIDE}"}

_AMPLITUDES = (0.4, 0.1, 0, 0.1, 0, 0.1, 0.4, 1)
"""How far each joint sways in radians, and last the gripper's command."""
_STEPS_PER_RADIAN = 20


def sway(steps: np.ndarray) -> np.ndarray:
    """Return actions that wave the arm above the blocks, so that every trial runs to its time limit.

    Args:
        steps: The step that each environment has reached, of shape (B,).

    Returns:
        A chunk of shape (HORIZON, B, 8).
    """
    chunk_steps = steps + np.arange(HORIZON)[:, None]
    wave = np.sin(chunk_steps / _STEPS_PER_RADIAN)
    centre = np.append(HOME, 0)
    actions = centre + wave[..., None] * _AMPLITUDES
    return actions.astype(np.float32)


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
        actions = sway(obs["__step__"])
        if self._log:
            time.sleep(self._delay_s)
            with Path(self._log).open("a") as file:
                print(start, time.monotonic(), file=file)
        return {"actions": actions}


def busy_share(log: Path) -> float:
    """Return the share of the time that `Sway` spent in calls, from the first call in its log to the last."""
    starts, ends = np.loadtxt(log).T
    busy_s = (ends - starts).sum()
    total_s = ends[-1] - starts[0]
    return float(busy_s / total_s)


def serve_command(policy_args: str = "{}") -> str:
    """Return the `--serve` command for `Sway`, whose arguments are given as JSON."""
    folder = shlex.quote(str(Path(__file__).parent))
    serve = shlex.join([sys.executable, "-m", "robotrial", "serve", "workload:Sway", "--policy-args", policy_args])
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
