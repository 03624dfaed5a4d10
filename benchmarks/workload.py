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
from robotrial.worlds.blocks.workcell import HOME

STEPS, HORIZON, SIDE = 250, 25, 224
OPTIONS: dict[str, Any] = {"problem": "stack3", "episode_length_s": 10, "action_horizon": HORIZON, "videos": "none"}
CAMERAS: dict[str, Any] = {"image_size": f"{SIDE}x{SIDE}"}


def sway(steps: np.ndarray) -> np.ndarray:
    """(HORIZON, len(steps), 8) actions that wave the arm above the blocks, so that every trial runs to its limit."""
    phase = np.sin((steps + np.arange(HORIZON)[:, None]) / 20)[..., None]
    return (np.append(HOME, 0) + phase * (0.4, 0.1, 0, 0.1, 0, 0.1, 0.4, 1)).astype(np.float32)


class Sway(robotrial.BasePolicy):
    """Each call takes at least `delay_s`, whatever its batch. Its start and end are appended to `log`."""

    reproducible = True

    def __init__(self, delay_s: float = 0.0, log: str | None = None) -> None:
        self._delay_s, self._log = delay_s, log

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        start = time.monotonic()
        actions = sway(obs["__step__"])
        if self._log:
            time.sleep(self._delay_s)
            with Path(self._log).open("a") as file:
                print(start, time.monotonic(), file=file)
        return {"actions": actions}


def busy_share(log: Path) -> float:
    """Of the time from the first call in `Sway`'s log to the last."""
    starts, ends = np.loadtxt(log).T
    return float((ends - starts).sum() / (ends[-1] - starts[0]))


def serve_command(policy_args: str = "{}") -> str:
    serve = f"{shlex.quote(sys.executable)} -m robotrial serve workload:Sway --policy-args {shlex.quote(policy_args)}"
    return f"cd {shlex.quote(str(Path(__file__).parent))} && {serve} --port {{port}}"


@contextmanager
def finished_run(**options: Any) -> Iterator[tuple[robotrial.RunResult, float]]:
    """A run of the workload, and its seconds from the call to the last file."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        result = robotrial.run(**OPTIONS | {"serve": serve_command(), "output_dir": folder} | options)
        if not result.complete:
            raise RuntimeError(f"Not every trial was scored: {result.errors}")
        yield result, time.monotonic() - start
