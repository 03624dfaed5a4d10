"""Making sure that the trials of one run folder are one measurement, across resumes and restarts."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from robotrial.config.text import flag
from robotrial.core.episode import EpisodeSource
from robotrial.core.protocol import differences as differences
from robotrial.core.protocol import protocol_changes
from robotrial.helpers.errors import InputError
from robotrial.helpers.formats import strict
from robotrial.policies.choice import is_server
from robotrial.policies.clients import IDENTITY
from robotrial.results.store import RunStore, open_store
from robotrial.runner.config import RunConfig
from robotrial.runner.messages import Started

POLICY, HIGH_LEVEL = "policy", "high level"
_FIELDS = {POLICY: "policy_metadata", HIGH_LEVEL: "high_level_metadata"}
_MEND = "A run keeps to one protocol and one policy. Undo the change, or start a new run."


def check_config(old: RunConfig, new: RunConfig) -> None:
    served = all(config.policy is None or is_server(config.policy) for config in (old, new))
    moved = {"policy": served, "high_level": all(is_server(config.high_level or "") for config in (old, new))}
    for name, now in new.changes_from(old).items():
        if not (new.declared()[name].is_free_on_resume or moved.get(name)):
            raise InputError(f"{flag(name)} was {getattr(old, name)} and is now {now}. {_MEND}")


def check_protocol(old: dict[str, Any], new: dict[str, Any]) -> None:
    if changes := protocol_changes(old, new):
        raise InputError(f"The protocol has changed: {'; '.join(changes)}. {_MEND}")


def check_same(folder: Path, config: RunConfig, protocol: dict[str, Any]) -> None:
    """Refuse to go on with the run in this folder if it measures something else."""
    with open_store(folder) as store:
        header = store.header()
    try:
        check_config(RunConfig(**header.args), config)
        check_protocol(header.protocol, strict(protocol))
    except InputError as error:
        raise InputError(f"{folder} holds an earlier run with other options. {error}") from error


def check_episodes(store: RunStore, source: EpisodeSource) -> None:
    """Refuse a source that no longer gives the episodes which the run has played."""
    played = {
        record["episode_index"]: record["episode_sha256"] for record in store.records() if record["success"] is not None
    }
    for index, sha256 in played.items():
        if source.load(index).digest() != sha256:
            raise InputError(f"Episode {index} of {source.name} has changed since it was played. {_MEND}")


def check_policy(store: RunStore, metadata: dict[str, Any], level: str = POLICY) -> None:
    """Refuse another model than the finished trials ran with."""
    old = getattr(store.header(), _FIELDS[level])
    if old is not None and store.outcomes() and (changes := _other_model(old, metadata)):
        raise InputError(f"This is another {level}: its {changes}. {_MEND}")


def check_replicas(first: dict[str, Any], others: list[dict[str, Any]]) -> None:
    for other in others:
        if changes := _other_model(first, other):
            raise InputError(f"The servers differ: from one to the next, {changes}. Serve one model on all.")


def _other_model(old: dict[str, Any], new: dict[str, Any]) -> str:
    before, now = [{key: said.get(key) for key in IDENTITY} for said in (old, new)]
    return "; ".join(differences(before, now))


def keep_command(store: RunStore, config: RunConfig) -> None:
    """Store a resume's new `--serve`, once its server has been admitted."""
    header = store.header()
    if config.serve != header.args["serve"]:
        args = replace(config, output_dir=store.folder).to_json()
        store.save_header(replace(header, args=args, working_directory=str(Path.cwd())))


def admit_levels(store: RunStore, started: Started) -> None:
    admit_policy(store, started.policy_metadata)
    admit_policy(store, started.high_level_metadata, HIGH_LEVEL)
    header = store.header()
    if started.has_high_oracle and not header.name.startswith("oracle "):  # The policy asked for it, and no flag.
        header.name = f"oracle over {header.name}"
        store.save_header(header)


def admit_policy(store: RunStore, metadata: dict[str, Any] | None, level: str = POLICY) -> None:
    """Keep what a model says about itself, if it is the model of this run."""
    header = store.header()
    old = getattr(header, _FIELDS[level])
    if metadata is None or metadata == old:
        return
    check_policy(store, metadata, level)
    if old is not None and store.outcomes():
        header.note(f"The {level}'s metadata changed during the run. The results have the latest.")
    for note in metadata.get("notes") or ():
        header.note(str(note))
    if not metadata.get("reproducible") and metadata != header.policy_metadata:  # One server may be both levels.
        header.note(
            f"The {level} does not declare that its actions follow from its observations and seeds alone "
            "(reproducible). A rerun may give other trajectories."
        )
    setattr(header, _FIELDS[level], metadata)
    store.save_header(header)
