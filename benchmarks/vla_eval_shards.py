"""Times vla-eval on a workload: one server, and shards without Docker."""

import json
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import workload
from launching import first_reply, free_port, listens, python, search_path
from timing import Timing, check_steps

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
"""The variables that give a shard one thread, as each of robotrial's workers has."""

_HERE = Path(__file__).resolve().parent


def time_shards(
    workload_name: str,
    benchmark: dict[str, Any],
    episodes: int,
    num_shards: int,
    command: Sequence[object],
    environment: Mapping[str, str],
) -> Timing:
    """Time one evaluation. Without start-up, it lasts from the first step to the end of the last episode.

    Args:
        workload_name: The name in workload.py of the workload whose policy is served.
        benchmark: The entry under `benchmarks` in vla-eval's configuration.
        episodes: How many episodes that entry has.
        num_shards: How many processes play them.
        command: The arguments for `python` that stand for `vla-eval run`.
        environment: Further variables for the shards.
    """
    port = free_port()
    environment = {**environment, **search_path(_HERE)}

    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        config = _write_config(folder, port, benchmark)
        # Shards that record under one id take their episodes from one queue.
        shard_command = [*command, "--config", config, "--no-docker", "--eval-id", "timed", "--num-shards", num_shards]

        start = time.monotonic()
        server = stack.enter_context(python(_HERE / "vla_eval_server.py", workload_name, port, folder))
        server.wait_until(lambda: listens(port))

        shards = []
        for shard_id in range(num_shards):
            shard = python(*shard_command, "--shard-id", shard_id, environment=environment)
            shards.append(stack.enter_context(shard))
        for shard in shards:
            shard.wait()
        total_s = time.monotonic() - start

        episode_log = folder / "episodes"
        if not episode_log.exists():  # A shard ends with status 0 even if its episodes fail.
            raise RuntimeError(f"No episode came to its end:\n{shards[0].output()}")
        lengths, ends = np.loadtxt(episode_log, ndmin=2).T
        running_s = ends.max() - first_reply(folder)

    steps = int(lengths.sum())
    check_steps(getattr(workload, workload_name), episodes, steps)
    return Timing(episodes, steps, running_s, total_s)


def warm_imports() -> None:
    """Import vla-eval once, so that the run that is timed next finds its bytecode."""
    with python("-c", "import vla_eval.cli.main, vla_eval.orchestrator, vla_eval.model_servers.serve") as imports:
        imports.wait()


def _write_config(folder: Path, port: int, benchmark: dict[str, Any]) -> Path:
    """Write vla-eval's configuration as JSON, which is also YAML, and return its path."""
    config = {"server": {"url": f"ws://127.0.0.1:{port}"}, "output_dir": str(folder), "benchmarks": [benchmark]}
    path = folder / "config.yaml"
    path.write_text(json.dumps(config))
    return path
