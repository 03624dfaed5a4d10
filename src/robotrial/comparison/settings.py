"""The settings in which runs differ. Any of them, and not the checkpoint, may be the cause of a difference."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from robotrial.comparison.model import Run
from robotrial.config.options import Role
from robotrial.config.text import flag
from robotrial.helpers.formats import strict
from robotrial.runner.config import RunConfig, roles

_NAMING = ("output_dir", "label")
_ASKED_BY_POLICY = ("obs_transform", "obs_mode", "image_size", "depth", "action_horizon", "control_mode")
"""The options whose defaults a policy's metadata can set."""
_STATED_BY_POLICY = ("control_hz", "action_dim8")
_UNWARNED = ("policy", "serve", "policy_seed")
"""The first two are what is compared. Seeds have warnings of their own."""
_SUCCESS_RULE = "rule of success"


def settings_of(
    args: Mapping[str, Any], policy_metadata: Mapping[str, Any] | None, record: Mapping[str, Any]
) -> dict[str, Any]:
    """A run's settings, from its stored options, what its policy asked for, and any one of its scored records."""
    said = policy_metadata or {}
    defaults = strict(RunConfig().to_json())
    settings = {name: args.get(name, default) for name, default in defaults.items() if name not in _NAMING}
    for name in _ASKED_BY_POLICY:
        if settings[name] == defaults[name]:
            settings[name] = said.get(name, defaults[name])
    settings |= {name: said.get(name) for name in _STATED_BY_POLICY}
    return settings | {_SUCCESS_RULE: _success_rule(settings["episode_end"], record)}


def differing(runs: Sequence[Run]) -> dict[str, dict[str, Any]]:
    """The value by run name of each setting that is not the same in all runs that state theirs."""
    known = [run for run in runs if run.settings]
    if not known:
        return {}
    values = {name: {run.name: run.settings[name] for run in known} for name in known[0].settings}
    return {
        name: by_run
        for name, by_run in values.items()
        if any(value != known[0].settings[name] for value in by_run.values())
    }


def warnings(settings: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    """A sentence for each differing setting that can change a score. The episodes are compared by their content."""
    for name, by_run in settings.items():
        if name not in _UNWARNED and roles().get(name, Role.POLICY) in (Role.POLICY, Role.RULES):
            values = "; ".join(f"{run}: {shown(value)}" for run, value in by_run.items())
            yield f"The runs differ in {title(name)} ({values}). That alone can change a score."


def title(name: str) -> str:
    """A setting's name for a reader: its flag, if it has one."""
    if name in roles():
        return flag(name)
    return f"the {name}" if name == _SUCCESS_RULE else f"the policy's {name}"


def shown(value: Any) -> str:
    """A setting's value for a reader."""
    if isinstance(value, list):
        return ",".join(map(str, value)) or "unset"
    return "unset" if value is None else str(value)


def _success_rule(episode_end: str, record: Mapping[str, Any]) -> str:
    """When a trial is judged. Under `goal` that depends on who gives commands, which only the records show."""
    if episode_end == "horizon":
        return "the goal holds at the time limit"
    if "oracle_done" in record and episode_end == "goal":
        return "the goal holds for some steps in a row, or when the oracle is done"
    if "hl_done" in record or episode_end == "ll_done":
        return "the goal holds when the policy says that it is done"
    return "the goal holds after any one step"
