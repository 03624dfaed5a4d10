"""The settings in which runs differ. Any of them, and not the checkpoint, may be the cause of a difference."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from robotrial.comparison.model import Run
from robotrial.config.options import Option, Role
from robotrial.config.text import flag
from robotrial.helpers.formats import strict

_NAMING = ("output_dir", "label")
"""The options that only name a run."""
_ASKED_BY_POLICY = ("obs_transform", "obs_mode", "image_size", "depth", "action_horizon", "control_mode")
"""The options whose defaults a policy's metadata can set."""
_STATED_BY_POLICY = ("control_hz", "action_dim8")
"""The settings that are no options, and that only a policy's metadata gives."""
POLICY_NAMES = ("policy", "policy_args", "serve")
"""The options that say which policy plays, and so what is compared."""
_UNWARNED = (*POLICY_NAMES, "policy_seed", "vary")
"""Seeds and variations have warnings of their own."""
SUCCESS_RULE = "rule of success"
_SHOWN_ITEMS = 20
"""Of a longer list, such as 1,000 seeds, a reader gets only the start."""


def settings_of(
    args: Mapping[str, Any],
    policy_metadata: Mapping[str, Any] | None,
    record: Mapping[str, Any],
    declared: Mapping[str, Option],
) -> dict[str, Any]:
    """Collect a run's settings, as JSON values by name.

    Args:
        args: The run's stored options, among them those of a user's task.
        policy_metadata: What the policy said about itself.
        record: The record of any one scored trial.
        declared: The options of every run. One that an older run lacks counts as having its default.
    """
    defaults = {name: strict(option.default) for name, option in declared.items()}
    options = {**defaults, **args}
    settings = {name: value for name, value in options.items() if name not in _NAMING}

    metadata = policy_metadata or {}
    for name in _ASKED_BY_POLICY:
        if settings[name] == defaults[name]:
            settings[name] = metadata.get(name, defaults[name])
    for name in _STATED_BY_POLICY:
        settings[name] = metadata.get(name)

    settings[SUCCESS_RULE] = success_rule(settings["episode_end"], record)
    return settings


def differing(runs: Sequence[Run]) -> dict[str, dict[str, Any]]:
    """The value by run name of each setting that is not the same in all runs that state theirs.

    An option of a user's task is `None` in the runs that lack it.
    """
    with_settings = [run for run in runs if run.settings]
    all_settings: dict[str, Any] = {}
    for run in with_settings:
        all_settings |= run.settings

    differences = {}
    for name in all_settings:
        by_run = {run.name: run.settings.get(name) for run in with_settings}
        first, *others = by_run.values()
        if any(value != first for value in others):
            differences[name] = by_run
    return differences


def warnings(settings: Mapping[str, Mapping[str, Any]], declared: Mapping[str, Option]) -> Iterator[str]:
    """A sentence for each differing setting that can change a score."""
    for name, by_run in settings.items():
        if name not in _UNWARNED and _can_change_score(name, declared):
            values = "; ".join(f"{run}: {shown(value)}" for run, value in by_run.items())
            yield f"The runs differ in {title(name)} ({values}). That alone can change a score."


def title(name: str) -> str:
    """A setting's name for a reader: its flag, if it has one."""
    if name == SUCCESS_RULE:
        return f"the {name}"
    if name in _STATED_BY_POLICY:
        return f"the policy's {name}"
    return flag(name)


def shown(value: Any) -> str:
    """A setting's value for a reader."""
    if value is None:
        return "unset"
    if isinstance(value, list) and len(value) > _SHOWN_ITEMS:
        return f"{shown(value[:_SHOWN_ITEMS])} and {len(value) - _SHOWN_ITEMS:,} more"
    if isinstance(value, list):
        return ",".join(map(str, value)) or "unset"
    return str(value)


def _can_change_score(name: str, declared: Mapping[str, Option]) -> bool:
    if name not in declared:
        return True  # The role of a user's option is unknown without the user's code.
    # The options that choose the episodes are left out, as episodes are compared by their content.
    return declared[name].role in (Role.POLICY, Role.RULES)


def success_rule(episode_end: str, record: Mapping[str, Any]) -> str:
    """When a trial is judged. Under `goal` that depends on who gives commands, which only the records show."""
    if episode_end == "horizon":
        return "the goal holds at the time limit"
    if "oracle_done" in record and episode_end == "goal":
        return "the goal holds for some steps in a row, or when the oracle is done"
    if "hl_done" in record or episode_end == "ll_done":
        return "the goal holds when the policy says that it is done"
    return "the goal holds after any one step"
