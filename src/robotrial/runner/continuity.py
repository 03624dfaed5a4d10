"""Making sure that the trials of one run folder are one measurement, across resumes and restarts."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from robotrial.config import RunConfig, flag
from robotrial.errors import InputError
from robotrial.policies.choice import is_server
from robotrial.results.store import RunStore

_FREE = {
    *("num_envs", "num_workers", "gpus", "videos", "video_height", "output_dir"),
    *("serve", "serve_timeout_s", "policy_timeout_s", "batched", "unbatched"),
    *("dataset_path", "problem"),  # They may have moved. The protocol covers their content.
}
_IDENTITY = ("policy_class", "checkpoint", "model_path")
"""The keys of a policy's metadata that say which model it is."""
_MEND = "A run keeps to one protocol and one policy. Undo the change, or start a new run."


def check_config(old: RunConfig, new: RunConfig) -> None:
    served = all(config.policy is None or is_server(config.policy) for config in (old, new))
    for name in (field.name for field in fields(RunConfig)):
        before, now = getattr(old, name), getattr(new, name)
        if before != now and name not in _FREE and not (name == "policy" and served):
            raise InputError(f"{flag(name)} was {before} and is now {now}. {_MEND}")


def check_protocol(old: dict[str, Any], new: dict[str, Any]) -> None:
    if changes := list(differences(old, new)):
        raise InputError(f"The protocol has changed: {'; '.join(changes)}. {_MEND}")


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(old.get(key), new.get(key), f"{path}.{key}" if path else key)
    elif old != new:
        yield f"{path} was {str(old)[:40]} and is now {str(new)[:40]}"


def check_policy(store: RunStore, metadata: dict[str, Any]) -> None:
    """Refuse another model than the finished trials ran with."""
    old = store.header().policy_metadata
    if old is not None and store.outcomes():
        before, now = [{key: said.get(key) for key in _IDENTITY} for said in (old, metadata)]
        if changes := list(differences(before, now)):
            raise InputError(f"This is another policy: its {'; '.join(changes)}. {_MEND}")


def admit_policy(store: RunStore, metadata: dict[str, Any] | None) -> None:
    """Keep what a model says about itself, if it is the model of this run."""
    header = store.header()
    old = header.policy_metadata
    if metadata is None or metadata == old:
        return
    check_policy(store, metadata)
    if old is not None and store.outcomes():
        header.note("The policy's metadata changed during the run. The results have the latest.")
    if not metadata.get("reproducible"):
        header.note(
            "The policy does not declare that its actions follow from its observations and seeds alone "
            "(reproducible). A rerun may give other trajectories."
        )
    header.policy_metadata = metadata
    store.save_header(header)
