"""Which runs make one row of a table, and what the row is called."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from robotrial.comparison import settings
from robotrial.comparison.model import Run
from robotrial.comparison.table.parts import Part, cut
from robotrial.comparison.words import listed, unique_names
from robotrial.config.options import Option, Role
from robotrial.helpers.errors import InputError
from robotrial.helpers.hashing import digest
from robotrial.policies.connecting import is_server
from robotrial.results.store import Header, open_store

_CHECKPOINT = "checkpoint"


@dataclass(frozen=True)
class Policy:
    """One row: the runs of a policy, no two of which have a task in common."""

    name: str
    runs: tuple[Run, ...]
    parts: tuple[Part, ...]


def join_runs(runs: Sequence[Run], declared: Mapping[str, Option]) -> list[Policy]:
    """The rows, in the order of their first runs.

    Runs that were given one name are one row. So are unnamed runs of different tasks that are known to have played
    the same policy, and the row then has the policy's name. Any other run is a row under its own name.

    Raises:
        InputError: If two runs were given one name, and have a task in common.
    """
    groups: dict[tuple[str, str], list[Policy]] = defaultdict(list)
    for position, run in enumerate(runs):
        key = ("alone", str(position))
        identity = _identity(run, declared)
        if "name" in run.labels:
            key = ("named", run.name)
        elif identity is not None:
            key = ("policy", identity)
        groups[key].append(Policy(run.name, (run,), tuple(cut(run))))

    policies = []
    for (kind, _), members in groups.items():
        overlap = next(_overlaps(members), None)
        if overlap is not None and kind == "named":
            raise InputError(f"{overlap}, and both are named {members[0].name}. Give each its own name with --names.")
        if overlap is not None or len(members) == 1:
            policies += members
        elif kind == "named":
            policies.append(_joined(members[0].name, members))
        else:
            policies.append(_joined(_policy_name(members[0].runs[0]), members))

    positions = {id(run): position for position, run in enumerate(runs)}
    policies.sort(key=lambda policy: positions[id(policy.runs[0])])
    return _with_unique_names(policies)


def join_notes(policies: Sequence[Policy], declared: Mapping[str, Option]) -> Iterator[str]:
    """A sentence for each row of several runs, unless they were all given its name and played one policy."""
    for policy in policies:
        if len(policy.runs) == 1:
            continue
        described = [_policy_settings(run, _header(run), declared) for run in policy.runs if run.settings]
        differing = {name for a, b in combinations(described, 2) for name in a if a[name] != b[name]}
        if differing:
            titles = sorted(_title(name) for name in differing)
            yield f"{policy.name} joins {len(policy.runs)} runs that differ in {listed(titles)}."
        elif "name" not in policy.runs[0].labels:
            yield f"{policy.name} joins the runs {listed([run.name for run in policy.runs])}."


def _title(name: str) -> str:
    if name == _CHECKPOINT:
        return "the checkpoint"
    return settings.title(name)


def _policy_settings(run: Run, header: Header, declared: Mapping[str, Option]) -> dict[str, object]:
    """The options of a stored run that say which policy plays, and the checkpoints that its levels have named."""
    names = [name for name, option in declared.items() if option.role is Role.POLICY and name != "policy_seed"]
    return {name: run.settings.get(name) for name in names} | {_CHECKPOINT: _checkpoints(header)}


def _header(run: Run) -> Header:
    with open_store(run.folder) as store:
        return store.header()


def _checkpoints(header: Header) -> list[object]:
    """The checkpoint in the metadata of the policy, and in that of the high level."""
    return [(metadata or {}).get(_CHECKPOINT) for metadata in (header.policy_metadata, header.high_level_metadata)]


def _identity(run: Run, declared: Mapping[str, Option]) -> str | None:
    """A hash that only runs of one policy share. `None` if the policy is unknown, as an address may serve any."""
    if not run.settings:
        return None
    header = _header(run)
    checkpoint, high_level_checkpoint = _checkpoints(header)
    if is_server(run.settings["policy"] or "") and not (checkpoint or run.settings["serve"]):
        return None
    if is_server(run.settings["high_level"] or "") and not high_level_checkpoint:
        return None
    return digest([_policy_settings(run, header, declared), header.working_directory])


def _policy_name(run: Run) -> str:
    checkpoint, _ = _checkpoints(_header(run))
    return str(checkpoint or run.settings["serve"] or run.settings["policy"] or run.name)


def _overlaps(members: Sequence[Policy]) -> Iterator[str]:
    """A clause for each task that two of these runs have. Results for a whole suite have all of its tasks."""
    for a, b in combinations(members, 2):
        tasks_of_b = {part.stratum for part in b.parts}
        suites_of_b = {stratum.suite for stratum in tasks_of_b}
        for part in a.parts:
            suite, task = part.stratum
            covers_suite = (task is None and suite in suites_of_b) or (suite, None) in tasks_of_b
            if part.stratum in tasks_of_b or covers_suite:
                yield f"{a.runs[0].folder} and {b.runs[0].folder} both have results for {part.title}"


def _joined(name: str, members: Sequence[Policy]) -> Policy:
    runs = tuple(run for member in members for run in member.runs)
    parts = tuple(part for member in members for part in member.parts)
    return Policy(name, runs, parts)


def _with_unique_names(policies: list[Policy]) -> list[Policy]:
    """Unnamed rows that share a name go by their first folders."""
    fallbacks = [policy.name if "name" in policy.runs[0].labels else str(policy.runs[0].folder) for policy in policies]
    names = unique_names([policy.name for policy in policies], fallbacks)
    return [replace(policy, name=name) for policy, name in zip(policies, names, strict=True)]
