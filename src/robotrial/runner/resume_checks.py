"""Making sure that the trials of one run folder are one measurement, across resumes and restarts."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from robotrial.config.text import flag
from robotrial.core.episode import EpisodeSource
from robotrial.core.protocol import differences, protocol_changes
from robotrial.helpers.errors import InputError
from robotrial.helpers.formats import strict
from robotrial.policies.choice import is_server
from robotrial.policies.clients import IDENTITY
from robotrial.results.store import Header, RunStore, open_store
from robotrial.runner.benchmarks.names import names_a_file
from robotrial.runner.config import RunConfig
from robotrial.runner.messages import Started

# The levels that can have a model, as messages name them.
POLICY = "policy"
HIGH_LEVEL = "high level"

_HEADER_FIELDS = {POLICY: "policy_metadata", HIGH_LEVEL: "high_level_metadata"}
_ADVICE = "A run keeps to one protocol and one policy. Undo the change, or start a new run."


def check_config(old: RunConfig, new: RunConfig) -> None:
    """Refuse a change to an option that a resume must keep.

    A server may move to another address. Its model is compared by `check_policy`. A benchmark's file may move too, as
    the protocol holds what it says.
    """
    movable = _server_options(old) & _server_options(new)
    if names_a_file(old.task or "") and names_a_file(new.task or ""):
        movable.add("task")
    for name, value in new.changes_from(old).items():
        if new.declared()[name].is_free_on_resume or name in movable:
            continue
        old_value = getattr(old, name, new.declared()[name].default)  # A user's task may have gained the option.
        raise InputError(f"{flag(name)} was {old_value} and is now {value}. {_ADVICE}")


def check_protocol(old: dict[str, Any], new: dict[str, Any]) -> None:
    """Refuse a protocol that differs from the run's."""
    changes = protocol_changes(old, new)
    if changes:
        raise InputError(f"The protocol has changed: {'; '.join(changes)}. {_ADVICE}")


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
    played_hashes = {}
    for record in store.records():
        if record["success"] is not None:
            played_hashes[record["episode_index"]] = record["episode_sha256"]

    for index, sha256 in played_hashes.items():
        if source.load(index).digest() != sha256:
            raise InputError(f"Episode {index} of {source.name} has changed since it was played. {_ADVICE}")


def check_policy(store: RunStore, metadata: dict[str, Any], level: str = POLICY) -> None:
    """Refuse another model than the finished trials ran with.

    Args:
        store: The run's store.
        metadata: What the model says about itself.
        level: `POLICY` or `HIGH_LEVEL`.
    """
    stored_metadata = getattr(store.header(), _HEADER_FIELDS[level])
    if stored_metadata is not None and store.outcomes():
        check_same_model(stored_metadata, metadata, level)


def check_same_model(old: dict[str, Any], new: dict[str, Any], level: str) -> None:
    """Refuse the metadata `new` of a level if it shows another model than `old`."""
    changes = _identity_changes(old, new)
    if changes:
        raise InputError(f"This is another {level}: its {changes}. {_ADVICE}")


def by_level(holder: Header | Started) -> dict[str, dict[str, Any]]:
    """The metadata of each level that has a model."""
    metadata = {level: getattr(holder, field) for level, field in _HEADER_FIELDS.items()}
    return {level: of_level for level, of_level in metadata.items() if of_level is not None}


def check_replicas(first: dict[str, Any], others: list[dict[str, Any]]) -> None:
    """Refuse replicas whose metadata shows that they do not all serve one model."""
    for other in others:
        changes = _identity_changes(first, other)
        if changes:
            raise InputError(f"The servers differ: from one to the next, {changes}. Serve one model on all.")


def record_metadata(store: RunStore, metadata: dict[str, Any] | None, level: str = POLICY) -> None:
    """Store what a level's model says about itself. Raises `InputError` if it is not the model of this run."""
    header = store.header()
    stored_metadata = getattr(header, _HEADER_FIELDS[level])
    if metadata is None or metadata == stored_metadata:
        return
    check_policy(store, metadata, level)

    if stored_metadata is not None and store.outcomes() and _differ_beyond_notes(stored_metadata, metadata):
        header.note(f"The {level}'s metadata changed during the run. The results have the latest.")
    for note in metadata.get("notes") or ():
        header.note(str(note))
    is_also_the_policy = metadata == header.policy_metadata  # One server may be both levels.
    if not metadata.get("reproducible") and not is_also_the_policy:
        header.note(
            f"The {level} does not declare that its actions follow from its observations and seeds alone "
            "(reproducible). A rerun may give other trajectories."
        )

    setattr(header, _HEADER_FIELDS[level], metadata)
    store.save_header(header)


def record_worker_models(store: RunStore, started: Started) -> None:
    """Check and store the metadata of both levels, as a worker reports it when it has started."""
    record_metadata(store, started.policy_metadata)
    record_metadata(store, started.high_level_metadata, HIGH_LEVEL)

    header = store.header()
    if started.has_high_oracle and not header.name.startswith("oracle "):  # The policy asked for it, and no flag.
        header.name = f"oracle over {header.name}"
        store.save_header(header)


def record_serve_command(store: RunStore, config: RunConfig) -> None:
    """Store a resume's new `--serve`. Call this once its server is known to have the run's model."""
    header = store.header()
    if config.serve != header.args["serve"]:
        header.args = replace(config, output_dir=store.folder).to_json()
        header.working_directory = str(Path.cwd())
        store.save_header(header)


def _server_options(config: RunConfig) -> set[str]:
    """Which of `policy` and `high_level` stand for a server. `policy` is unset if `--serve` starts one."""
    names = set()
    if config.policy is None or is_server(config.policy):
        names.add("policy")
    if is_server(config.high_level or ""):
        names.add("high_level")
    return names


def _identity_changes(old: dict[str, Any], new: dict[str, Any]) -> str:
    """How the metadata of two models differs in the keys that identify a model. Empty if it does not."""
    old_identity = {key: old.get(key) for key in IDENTITY}
    new_identity = {key: new.get(key) for key in IDENTITY}
    return "; ".join(differences(old_identity, new_identity))


def _differ_beyond_notes(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Notes are left out, as a client adds its own, and their wording may differ between releases."""
    return old | {"notes": None} != new | {"notes": None}
