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
from workload import CAMERAS, HORIZON, STEPS, gpu_names

import robotrial
from robotrial.runner import machine

_HERE = Path(__file__).resolve().parent
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
"""vla-eval's shards get one thread each, as robotrial's workers do."""
_SECONDS_PER_HOUR = 3600


@dataclass(frozen=True)
class Arguments:
    """Measure robotrial and vla-eval on the same world and policy."""

    episodes: int = (50 if machine.gpus() else 6) * machine.cores()
    every_step_episodes: int = (5 if machine.gpus() else 1) * machine.cores()
    """For vla-eval when it renders at every step, which is slow. 0 leaves that out."""
    shards: int = machine.cores()
    """vla-eval's processes."""
    num_workers: int = machine.cores()
    num_envs: int = 50


@dataclass(frozen=True)
class Timing:
    """How long one tool took for its episodes."""

    episodes: int
    start_s: float
    """From the command to the policy's first reply."""
    total_s: float
    """From the command to its end."""
    head_start: float
    """The share of all observations that were drawn for the first requests."""

    def rate(self) -> float:
        """Return the episodes per hour without start-up. What was drawn before the first reply does not count."""
        running_s = self.total_s - self.start_s
        return _SECONDS_PER_HOUR * self.episodes * (1 - self.head_start) / running_s

    def rate_with_start(self, episodes: int) -> float:
        """Return the episodes per hour for a run of this size, in which further episodes go at the measured rate."""
        further_s = _SECONDS_PER_HOUR * (episodes - self.episodes) / self.rate()
        return _SECONDS_PER_HOUR * episodes / (self.total_s + further_s)


def time_robotrial(folder: Path, episodes: int, workers: int, num_envs: int) -> Timing:
    """Time the workload as one `robotrial run`, whose files go to `folder`."""
    arguments = run_arguments(folder, num_episodes=episodes, num_workers=workers, num_envs=num_envs, **CAMERAS)
    start = time.monotonic()
    with python(*arguments) as run:
        run.wait()
    total_s = time.monotonic() - start

    _check_steps(robotrial.load(folder / "run").steps, episodes)
    first_observations = min(episodes, workers * num_envs)
    all_observations = episodes * STEPS / HORIZON
    return Timing(episodes, first_reply(folder) - start, total_s, first_observations / all_observations)


def time_vla_eval(folder: Path, episodes: int, num_shards: int, render_every: int) -> Timing:
    """Time the workload as one vla-eval server and its shards, whose files go to `folder`."""
    port = free_port()
    num_shards = min(num_shards, episodes)
    config = _write_config(folder, port, episodes, render_every)
    command = ["-m", "vla_eval.cli.main", "run", "--config", config, "--no-docker", "--no-save"]
    environment = _shard_environment()

    start = time.monotonic()
    with ExitStack() as stack:
        server = stack.enter_context(python(_HERE / "vla_eval_adapter.py", port, folder / "calls"))
        server.wait_until(lambda: listens(port))

        shards = []
        for shard_id in range(num_shards):
            shard = python(*command, "--shard-id", shard_id, "--num-shards", num_shards, environment=environment)
            shards.append(stack.enter_context(shard))
        for shard in shards:
            shard.wait()
        total_s = time.monotonic() - start

    episode_lengths = (folder / "steps").read_text().split()
    _check_steps(sum(map(int, episode_lengths)), episodes)
    all_observations = episodes * STEPS / render_every
    return Timing(episodes, first_reply(folder) - start, total_s, num_shards / all_observations)


def _write_config(folder: Path, port: int, episodes: int, render_every: int) -> Path:
    """Write vla-eval's configuration as JSON, which is also YAML, and return its path."""
    benchmark = {
        "benchmark": "vla_eval_adapter:Blocks",
        "episodes_per_task": episodes,
        "params": {"render_every": render_every, "log": str(folder / "steps")},
    }
    config = {"server": {"url": f"ws://127.0.0.1:{port}"}, "output_dir": str(folder), "benchmarks": [benchmark]}
    path = folder / "config.yaml"
    path.write_text(json.dumps(config))
    return path


def _shard_environment() -> dict[str, str]:
    """Return the environment variables under which a shard finds the adapter."""
    search_path = [str(_HERE)]
    if os.environ.get("PYTHONPATH"):
        search_path.append(os.environ["PYTHONPATH"])
    return _ONE_THREAD | dict(os.environ) | {"PYTHONPATH": os.pathsep.join(search_path)}


def _check_steps(steps: int, episodes: int) -> None:
    if steps != episodes * STEPS:
        raise RuntimeError(f"{episodes} episodes should have {episodes * STEPS} steps, and {steps} were played.")


def print_rates(label: str, timing: Timing, ours: Timing) -> None:
    """Print a tool's rates at the size of robotrial's run, `ours`, and how they compare with robotrial's."""
    rate = timing.rate()
    rate_with_start = timing.rate_with_start(ours.episodes)
    line = f"{label}: {rate:,.0f} episodes an hour, {rate_with_start:,.0f} with {timing.start_s:.1f} s of start-up"
    if timing.episodes != ours.episodes:
        line += f" (scaled from {timing.episodes} episodes)"
    print(line)

    if timing is not ours:
        ratio = ours.rate() / rate
        ratio_with_start = ours.rate_with_start(ours.episodes) / rate_with_start
        print(f"  robotrial runs {ratio:.1f} times as many, {ratio_with_start:.1f} times with start-up", flush=True)


def main(arguments: Arguments) -> None:
    """Time robotrial, and then vla-eval in both of its ways to render."""
    name = f"vla-eval {version('vla-eval')}"
    print(f"{machine.cores()} cores, GPUs: {gpu_names()}. {arguments.episodes} episodes, {arguments.shards} shards.")
    _warm_caches()

    with tempfile.TemporaryDirectory() as folder:
        ours = time_robotrial(Path(folder), arguments.episodes, arguments.num_workers, arguments.num_envs)
    print_rates("robotrial", ours, ours)

    settings = (
        (f"{name}, adapter with render_every={HORIZON}", arguments.episodes, HORIZON),
        (f"{name}, rendering at every step", arguments.every_step_episodes, 1),
    )
    for label, episodes, render_every in settings:
        if episodes:
            with tempfile.TemporaryDirectory() as folder:
                theirs = time_vla_eval(Path(folder), episodes, arguments.shards, render_every)
            print_rates(label, theirs, ours)


def _warm_caches() -> None:
    """Start both tools once. Otherwise, whichever runs first would compile the renderer."""
    with tempfile.TemporaryDirectory() as folder:
        with python(*run_arguments(Path(folder), num_episodes=1, episode_length_s=1, **CAMERAS)) as run:
            run.wait()
        with python("-c", "import vla_eval.cli.main, vla_eval.orchestrator, vla_eval.model_servers.serve") as imports:
            imports.wait()


if __name__ == "__main__":
    main(tyro.cli(Arguments))
