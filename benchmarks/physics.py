"""Scored steps per second under each physics engine, and how often the two agree on an oracle trial's outcome.

python benchmarks/physics.py [--episodes 500] [--engines cpu]
"""

import tempfile
from dataclasses import dataclass
from typing import Any

import tyro

import robotrial
from robotrial.runner import machine


@dataclass(frozen=True)
class Arguments:
    episodes: int = 500
    """Of the oracle on stack3."""
    engines: tuple[str, ...] = ("cpu", "gpu") if machine.gpus() else ("cpu",)


def measure(label: str, **options: Any) -> list[bool | None]:
    with tempfile.TemporaryDirectory() as folder:
        result = robotrial.run(problem="stack3", videos="none", output_dir=folder, **options)
        speed, overall = result.steps_per_second, result.steps / result.elapsed_seconds
        print(f"{label:<24}{speed:>10,.0f}{overall:>15,.0f}   {result.success}, {result.n_errors} errors", flush=True)
        return [record["success"] for record in result.records()]


def main(arguments: Arguments) -> None:
    print(f"{machine.cores()} cores, GPUs: {', '.join(card.name for card in machine.gpus()) or 'none'}")
    print(f"{'':<24}{'steps/s':>10}{'with start-up':>15}")
    outcomes = []
    for engine in arguments.engines:
        with tempfile.TemporaryDirectory() as folder:  # Compiles the kernels.
            robotrial.run(problem="stack3", policy="zero", physics=engine, smoke_test=True, output_dir=folder)
        outcomes.append(measure(f"oracle, {engine}", policy="oracle", physics=engine, num_episodes=arguments.episodes))
        many = 4096 if engine == "gpu" else 100 * machine.cores()
        options = {"num_envs": many} if engine == "gpu" else {}
        measure(f"zero, {engine}", policy="zero", physics=engine, num_episodes=many, episode_length_s=10, **options)
    if len(outcomes) == 2:
        same = sum(first == second for first, second in zip(*outcomes, strict=True))
        print(f"The engines agree on {same} of {arguments.episodes} oracle trials.")


if __name__ == "__main__":
    main(tyro.cli(Arguments))
