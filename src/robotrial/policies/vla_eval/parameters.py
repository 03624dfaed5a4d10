"""A server's `observation_params`, which vla-eval passes to its benchmark, whatever they change.

Those about observations and actions are applied. Those that would change the protocol are only reported, as a policy
must not choose its own test.
"""

import json
from collections.abc import Iterator
from numbers import Real
from typing import Any

from robotrial.core.rules import Rules, steps_within
from robotrial.core.task import Task
from robotrial.helpers.errors import InputError
from robotrial.policies.options import PolicyOptions
from robotrial.policies.vla_eval.adapters import ABSOLUTE, CAMERA_SIZE, UNFOLDED, Adapter
from robotrial.policies.vla_eval.hello import Hello

_CONVENTIONS = (ABSOLUTE, UNFOLDED, CAMERA_SIZE, "camera_names", "control_mode", "gripper_mode")
"""The parameters about observations and actions, besides those that begin with `send_`."""
_HARMLESS = {UNFOLDED: True, "gripper_mode": "binary"}
"""The values that change nothing where they are not applied. No other adapter sends a rotation vector."""
_STEP_LIMITS = ("max_steps", "max_episode_steps", "ep_len")
_SEEDS = ("seed", "env_seed")
_EPISODE_END_BY_SUCCESS_MODE = {"early_stop": "goal", "accumulate": "goal", "truncation": "horizon"}
_SUCCESS_RULES = {"goal": "at any step", "horizon": "only at the last step"}
_NO_FLAG = "No flag follows it."


def is_libero(task: Task | None) -> bool:
    """Whether a task's episodes are LIBERO's."""
    return task is not None and "libero" in task.protocol()


def conventions(hello: Hello) -> dict[str, Any]:
    """The parameters that concern observations and actions."""
    parameters = hello.observation_params
    return {name: value for name, value in parameters.items() if name in _CONVENTIONS or name.startswith("send_")}


def check_conventions(hello: Hello, adapter: Adapter) -> None:
    """Raise `InputError` if the server asks for observations or actions that the adapter cannot give."""
    for name, value in conventions(hello).items():
        if name in adapter.applied or not value or _HARMLESS.get(name) == value:
            continue
        raise InputError(
            f"The server asks for {in_words({name: value})}, which robotrial cannot give it in this world. "
            "Serve a model that was made for this world, or write an --obs-transform that gives it."
        )


def in_words(parameters: dict[str, Any]) -> str:
    """Parameters as in `seed=0, success_mode="truncation"`."""
    return ", ".join(f"{name}={json.dumps(value, default=str)}" for name, value in parameters.items())


def protocol_notes(hello: Hello, config: PolicyOptions, task: Task | None, adapter: Adapter | None) -> Iterator[str]:
    """For each parameter that is no convention: what the server asks for, what the run does, and the flag between."""
    stock_parameters = None if adapter is None else adapter.stock_parameters
    of_conventions = conventions(hello)
    for name, value in hello.observation_params.items():
        if name in of_conventions:
            continue
        asked = f"The server asks for {in_words({name: value})}"
        difference = _difference(name, value, config, task)
        if difference is None:
            yield f"{asked}, which agrees with the run."
        elif stock_parameters is not None and name not in stock_parameters:
            yield f"{asked}, which is not applied, as in vla-eval on this benchmark. {difference}"
        else:
            yield f"{asked}, which is not applied. {difference}"


def _difference(name: str, value: Any, config: PolicyOptions, task: Task | None) -> str | None:
    """What the run does in place of a parameter, and how to follow it. `None` if the run does as it asks."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if name in _STEP_LIMITS and is_number and task is not None:
        return _step_limit_difference(value, task)
    if name == "success_mode" and str(value) in _EPISODE_END_BY_SUCCESS_MODE:
        return _success_difference(_EPISODE_END_BY_SUCCESS_MODE[value], config)

    if name in _SEEDS and is_libero(task):
        return f"The run places each episode's fixtures by the number of its start state. {_NO_FLAG}"
    if name in _SEEDS and is_number:
        if value == config.seed:
            return None
        return f"The run samples its scenes with the seed {config.seed}. To follow the server, add --seed {value}."

    if name == "num_steps_wait" and task is not None and is_libero(task):
        idle_steps = task.protocol()["libero"]["idle_steps"]
        if value == idle_steps:
            return None
        return f"The run lets the objects settle for {idle_steps} steps. {_NO_FLAG}"
    return f"The run keeps the episodes and the rules of its own protocol. {_NO_FLAG}"


def _step_limit_difference(steps: float, task: Task) -> str | None:
    rules = Rules.of(task.config, task.control_hz)
    own_steps = steps_within(rules.episode_length_s, task.control_hz)
    mend = f"To follow the server, run with --episode-length-s {steps / task.control_hz:.10g}"
    if rules.expert_timeout_scale:
        return f"The run takes each limit from a demonstration. {mend} in place of --expert-timeout-scale."
    if own_steps == steps:
        return None
    return f"The run's trials last at most {own_steps} steps. {mend}."


def _success_difference(episode_end: str, config: PolicyOptions) -> str | None:
    if episode_end == config.episode_end:
        return None
    own_rule = _SUCCESS_RULES.get(config.episode_end, "when the policy stops")
    return f"The run counts a success {own_rule}. To follow the server, run with --episode-end {episode_end}."
