"""Episodes per hour on the workload: robotrial beside vla-eval, which drives the same world with the same policy.

$(./dev env vla-eval)/bin/python benchmarks/versus_vla_eval.py [--episodes N] [--shards N]

vla-eval runs in shards, without Docker or recording, and sends raw images. Its loop asks for an observation at every
step. An adapter that is told the server's chunk size can leave the cameras out inside a chunk, as its own adapter for
RoboTwin does with `render_every`. Both ways are measured, and the adapter's is its best.
"""

import json
import os
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import tyro
from launching import first_reply, free_port, listens, python, run_arguments
from workload import CAMERAS, HORIZON, STEPS

import robotrial
from robotrial.runner import machine

_HERE = Path(__file__).resolve().parent
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
"""As in robotrial's workers."""


@dataclass(frozen=True)
class Arguments:
    episodes: int = (50 if machine.gpus() else 6) * machine.cores()
    every_step_episodes: int = (5 if machine.gpus() else 1) * machine.cores()
    """For vla-eval when it renders at every step, which is slow. 0 leaves that out."""
    shards: int = machine.cores()
    """vla-eval's processes."""
    num_workers: int = machine.cores()
    num_envs: int = 50


@dataclass(frozen=True)
class Timing:
    episodes: int
    start_s: float
    """From the command to the policy's first reply."""
    total_s: float
    head_start: float
    """The share of all observations that were drawn for the first requests."""

    def rate(self) -> float:
        """Episodes per hour, without start-up. What was drawn before the first reply does not count."""
        return 3600 * self.episodes * (1 - self.head_start) / (self.total_s - self.start_s)

    def rate_with_start(self, episodes: int) -> float:
        """For a run of this size. Episodes beyond those that were run take the time that these took."""
        return 3600 * episodes / (self.total_s + 3600 * (episodes - self.episodes) / self.rate())


def time_robotrial(folder: Path, episodes: int, workers: int, num_envs: int) -> Timing:
    arguments = run_arguments(folder, num_episodes=episodes, num_workers=workers, num_envs=num_envs, **CAMERAS)
    start = time.monotonic()
    with python(*arguments) as run:
        run.wait()
    total = time.monotonic() - start
    _check(robotrial.load(folder / "run").steps, episodes)
    head_start = min(episodes, workers * num_envs) / (episodes * STEPS / HORIZON)
    return Timing(episodes, first_reply(folder) - start, total, head_start)


def time_vla_eval(folder: Path, episodes: int, shards: int, render_every: int) -> Timing:
    port, shards = free_port(), min(shards, episodes)
    benchmark = {
        "benchmark": "vla_eval_adapter:Blocks",
        "episodes_per_task": episodes,
        "params": {"render_every": render_every, "log": str(folder / "steps")},
    }
    config = {"server": {"url": f"ws://127.0.0.1:{port}"}, "output_dir": str(folder), "benchmarks": [benchmark]}
    (folder / "config.yaml").write_text(json.dumps(config))
    command = ["-m", "vla_eval.cli.main", "run", "--config", folder / "config.yaml", "--no-docker", "--no-save"]
    path = os.pathsep.join(filter(None, [str(_HERE), os.environ.get("PYTHONPATH")]))
    environment = _ONE_THREAD | dict(os.environ) | {"PYTHONPATH": path}
    start = time.monotonic()
    with ExitStack() as stack:
        server = stack.enter_context(python(_HERE / "vla_eval_adapter.py", port, folder / "calls"))
        server.wait_until(lambda: listens(port))
        running = [
            stack.enter_context(python(*command, "--shard-id", shard, "--num-shards", shards, environment=environment))
            for shard in range(shards)
        ]
        for shard in running:
            shard.wait()
        total = time.monotonic() - start
    _check(sum(map(int, (folder / "steps").read_text().split())), episodes)
    return Timing(episodes, first_reply(folder) - start, total, shards / (episodes * STEPS / render_every))


def _check(steps: int, episodes: int) -> None:
    if steps != episodes * STEPS:
        raise RuntimeError(f"{episodes} episodes should have {episodes * STEPS} steps, and {steps} were played.")


def show(label: str, timing: Timing, ours: Timing) -> None:
    rates = timing.rate(), timing.rate_with_start(ours.episodes)
    scaled = "" if timing.episodes == ours.episodes else f" (scaled from {timing.episodes} episodes)"
    print(f"{label}: {rates[0]:,.0f} episodes an hour, {rates[1]:,.0f} with {timing.start_s:.1f} s of start-up{scaled}")
    if timing is not ours:
        ratios = ours.rate() / rates[0], ours.rate_with_start(ours.episodes) / rates[1]
        print(f"  robotrial runs {ratios[0]:.1f} times as many, {ratios[1]:.1f} times with start-up", flush=True)


def main(arguments: Arguments) -> None:
    gpus, name = ", ".join(card.name for card in machine.gpus()) or "none", f"vla-eval {version('vla-eval')}"
    print(f"{machine.cores()} cores, GPUs: {gpus}. {arguments.episodes} episodes, {arguments.shards} shards.")
    _warm_caches()
    with tempfile.TemporaryDirectory() as folder:
        ours = time_robotrial(Path(folder), arguments.episodes, arguments.num_workers, arguments.num_envs)
    show("robotrial", ours, ours)
    for label, episodes, render_every in (
        (f"{name}, adapter with render_every={HORIZON}", arguments.episodes, HORIZON),
        (f"{name}, rendering at every step", arguments.every_step_episodes, 1),
    ):
        if episodes:
            with tempfile.TemporaryDirectory() as folder:
                show(label, time_vla_eval(Path(folder), episodes, arguments.shards, render_every), ours)


def _warm_caches() -> None:
    """Else whichever runs first would compile the renderer."""
    with tempfile.TemporaryDirectory() as folder:
        with python(*run_arguments(Path(folder), num_episodes=1, episode_length_s=1, **CAMERAS)) as run:
            run.wait()
        with python("-c", "import vla_eval.cli.main, vla_eval.orchestrator, vla_eval.model_servers.serve") as imports:
            imports.wait()


if __name__ == "__main__":
    main(tyro.cli(Arguments))
