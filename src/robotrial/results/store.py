"""The run store: one SQLite file with all that a run has found. The result files are derived from it."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np

from robotrial.core.protocol import with_later_options
from robotrial.core.record import ERROR, Attempt
from robotrial.core.trial import Job, Rollout, Trial, view_array
from robotrial.helpers.errors import InputError
from robotrial.helpers.formats import strict
from robotrial.results.database import FILE_NAME as FILE_NAME
from robotrial.results.database import Database, open_database
from robotrial.results.database import locked as locked
from robotrial.results.former_keys import update_keys

FORMAT_VERSION = 1
"""The format version of the result files. The tables of the store have a version of their own."""
WORKERS = "workers/"
"""The prefix of the activities whose time is summed over the workers."""
DIAGNOSIS_FOLDER = "diagnosis"
"""Where a run keeps its own diagnosis."""
BRANCHES = "branches"
"""The folder of a diagnosis in which it stores its branches."""


class Decision(TypedDict):
    """Where the anytime-valid test of `--stop-when-decided` stands. The baseline is a, and this run is b."""

    verdict: str
    scenes: int
    scenes_with_errors: int
    difference: float | None
    interval: list[float]
    """At the level 1 - `alpha`."""
    p_value: float
    alpha: float
    baseline: str
    baseline_sha256: str


@dataclass
class Header:
    """What is known about a run apart from its trials."""

    name: str
    args: dict[str, Any]
    protocol: dict[str, Any]
    episode_indices: list[int]
    provenance: dict[str, Any]
    working_directory: str
    robotrial_version: str
    created: str
    machine: dict[str, Any]
    policy_metadata: dict[str, Any] | None = None
    high_level_metadata: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)
    views: list[str] = field(default_factory=list)
    """The cameras that get a video of their own, under rollouts/."""
    candidates: int = 1
    """How many runs of a sweep share the 5% of false decisions against one baseline."""
    decision: Decision | None = None

    @property
    def num_trials(self) -> int:
        """The number of trials on the run's list."""
        return len(self.episode_indices) * len(self.args["policy_seed"])

    @property
    def decided(self) -> bool:
        """Whether the run needs no more trials, as its test has separated it from the baseline."""
        separated = self.decision is not None and self.decision["verdict"] != "not_separated"
        return separated and bool(self.args.get("stop_when_decided"))

    def note(self, text: str) -> None:
        """Add a note for the readers of the results, unless it is there already."""
        if text not in self.notes:
            self.notes.append(text)


class Outcome(NamedTuple):
    """Which trial has ended, and how. `id` is its place in the run's list."""

    id: int
    episode_index: int
    policy_seed: int
    success: int | None
    """1, 0, or `None` for an error."""


class Entry(NamedTuple):
    """An ended trial as it is stored. The workers serialise their own, which spares the one process that writes."""

    outcome: Outcome
    status: str
    record: str
    rollout: tuple[str, bytes, bytes] | None
    """The episode, the states and the actions."""
    files: dict[str, bytes]
    in_doubt: bool = False
    left_out: bool = False
    """Whether it has no score because its variation has made the scene no fair test."""

    @property
    def trusted_success(self) -> int | None:
        """The trial's success, or `None` if it has no score or one that is in doubt."""
        if self.in_doubt:
            return None
        return self.outcome.success

    @classmethod
    def of(cls, job: Job, trial: Trial) -> "Entry":
        """Serialise a trial that has ended."""
        record = trial.record
        rollout = None
        if trial.states is not None and trial.actions is not None:
            episode = json.dumps(job.scene.content())
            rollout = (episode, _to_bytes(trial.states), _to_bytes(trial.actions))
        return cls(
            outcome=Outcome(trial.id, record["episode_index"], record["policy_seed"], record["success"]),
            status=record["status"],
            record=json.dumps(record | {}, default=strict),
            rollout=rollout,
            files=trial.files,
            in_doubt=record.get("in_doubt", False),
            left_out=record.get("left_out", False),
        )


class RunStore:
    """Reads and writes the header, the trials and the timing of one run. `open_store` gives one."""

    def __init__(self, folder: Path, database: Database) -> None:
        self._folder = folder
        self._database = database

    @property
    def folder(self) -> Path:
        """The run folder. A writer gets an error if the store has gone, so that it writes no files in its place."""
        self._database.check_in_place()
        return self._folder

    def header(self) -> Header:
        """What is known about the run apart from its trials."""
        row = self._database.execute("SELECT header FROM run").fetchone()
        if row is None:
            raise InputError(f"The run in {self.folder} was stopped before it began. Start it again.")
        header = Header(**json.loads(row[0]))
        header.args = with_later_options(header.args, header.protocol)
        return header

    def begin(self, header: Header) -> None:
        """Start a run with this header, and drop what an earlier start without any ended trial has left."""
        with self._database:
            self._database.execute("DELETE FROM timing")
            self._database.execute("DELETE FROM unended")
        self.save_header(header)

    def save_header(self, header: Header) -> None:
        """Replace the run's header."""
        with self._database:
            self._database.execute("REPLACE INTO run VALUES (0, ?)", [json.dumps(vars(header))])

    def timing(self) -> dict[str, float]:
        """The seconds that the run and its resumes have spent on each activity."""
        return dict(self._database.execute("SELECT activity, seconds FROM timing"))

    def spend(self, seconds: dict[str, float]) -> None:
        """Add these seconds to the time of each activity."""
        with self._database:
            query = "INSERT INTO timing VALUES (?, ?) ON CONFLICT (activity) DO UPDATE SET seconds = seconds + ?"
            self._database.executemany(query, [(activity, spent, spent) for activity, spent in seconds.items()])

    def add(self, entries: Sequence[Entry]) -> None:
        """Commit these ended trials, all or none."""
        trials = [(*entry.outcome, entry.status, entry.record) for entry in entries]
        rollouts = [(entry.outcome.id, *entry.rollout) for entry in entries if entry.rollout]
        in_doubt = [(entry.outcome.id,) for entry in entries if entry.in_doubt]
        ended = [(entry.outcome.id,) for entry in entries]

        columns = "id, episode_index, policy_seed, success, status, record"
        with self._database:
            self._database.executemany(f"INSERT INTO trials ({columns}) VALUES (?, ?, ?, ?, ?, ?)", trials)
            self._database.executemany("INSERT INTO rollouts VALUES (?, ?, ?, ?)", rollouts)
            self._database.executemany("INSERT INTO in_doubt VALUES (?)", in_doubt)
            self._database.executemany("DELETE FROM unended WHERE id = ?", ended)

    def checkpoint(self) -> None:
        """Move what has been committed from SQLite's log into its file. The log grows until this is called."""
        self._database.checkpoint()

    def attempts(self) -> dict[int, tuple[Attempt, ...]]:
        """The attempts at each trial that has begun and not ended."""
        rows = self._database.execute("SELECT id, attempts FROM unended")
        return {trial_id: _parse_attempts(text) for trial_id, text in rows}

    def save_attempts(self, attempts: Mapping[int, Sequence[Attempt]]) -> None:
        """Keep all attempts at these trials, which have not ended."""
        with self._database:
            self._write_attempts(attempts)

    def forget_errors(self) -> None:
        """Make the trials that ended in an error unfinished again. Each error stays on record as an attempt."""
        query = "SELECT id, record, actions FROM trials LEFT JOIN rollouts USING (id) WHERE status = ?"
        left_out = self.left_out_ids()
        rows = [row for row in self._database.execute(query, [ERROR]) if row[0] not in left_out]
        attempts = {trial_id: _attempts_at(json.loads(record), actions) for trial_id, record, actions in rows}
        error_ids = [(trial_id,) for trial_id in attempts]
        with self._database:
            self._write_attempts(attempts)
            self._database.executemany("DELETE FROM rollouts WHERE id = ?", error_ids)
            self._database.executemany("DELETE FROM trials WHERE id = ?", error_ids)

    def left_out_ids(self) -> set[int]:
        """The trials that have no score because their variation has made the scene no fair test."""
        rows = self._database.execute("SELECT id, record FROM trials WHERE status = ?", [ERROR])
        return {trial_id for trial_id, record in rows if json.loads(record).get("left_out")}

    def _write_attempts(self, attempts: Mapping[int, Sequence[Attempt]]) -> None:
        rows = [(trial_id, json.dumps(attempts[trial_id], default=asdict)) for trial_id in attempts]
        self._database.executemany("REPLACE INTO unended VALUES (?, ?)", rows)

    def trusted_outcomes(self) -> list[Outcome]:
        """The outcomes, with `None` also for each success or failure that is in doubt."""
        success = "CASE WHEN id IN in_doubt THEN NULL ELSE success END"
        query = f"SELECT id, episode_index, policy_seed, {success} FROM trials ORDER BY id"
        return [Outcome(*row) for row in self._database.execute(query)]

    def outcomes(self) -> list[Outcome]:
        """The outcome of each ended trial, ordered by episode and seed."""
        query = "SELECT id, episode_index, policy_seed, success FROM trials ORDER BY id"
        return [Outcome(*row) for row in self._database.execute(query)]

    def records(self) -> Iterator[dict[str, Any]]:
        """The record of each ended trial, ordered by episode and seed, with today's names for its keys."""
        args = {}
        for (header,) in self._database.execute("SELECT header FROM run"):  # A store of branches may have none.
            args = json.loads(header)["args"]
        for (text,) in self._database.execute("SELECT record FROM trials ORDER BY id"):
            record = json.loads(text)
            update_keys(record, args)
            yield record

    def failures(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """The id and the record of each failed trial, ordered by episode and seed."""
        for trial_id, record in self._database.execute("SELECT id, record FROM trials WHERE success = 0 ORDER BY id"):
            yield trial_id, json.loads(record)

    def trial_id(self, episode_index: int, policy_seed: int) -> int | None:
        """The id of a trial, if it has ended."""
        query = "SELECT id FROM trials WHERE episode_index = ? AND policy_seed = ? LIMIT 1"
        row = self._database.execute(query, [episode_index, policy_seed]).fetchone()
        return None if row is None else row[0]

    def rollouts(self, only_successes: bool = False, trial_id: int | None = None) -> Iterator[Rollout]:
        """The rollouts of the scored trials, ordered by episode and seed, or only that of one `trial_id`."""
        query = "SELECT record, episode, states, actions FROM trials JOIN rollouts USING (id) WHERE success >= ?"
        parameters = [int(only_successes)]
        if trial_id is not None:
            query += " AND id = ?"
            parameters.append(trial_id)
        for row in self._database.execute(f"{query} ORDER BY id", parameters):
            yield Rollout(*row)

    def rollout(self, trial_id: int) -> tuple[np.ndarray, np.ndarray]:
        """A trial's states and actions."""
        query = "SELECT states, actions FROM rollouts WHERE id = ?"
        states, actions = self._database.execute(query, [trial_id]).fetchone()
        return np.load(io.BytesIO(states)), np.load(io.BytesIO(actions))


@contextmanager
def open_store(folder: Path, write: bool = False, create: bool = False) -> Iterator[RunStore]:
    """Open a run folder's store. Only one process at a time may `write`, and others can read meanwhile."""
    if folder.name == BRANCHES and (folder.parent / "diagnosis.json").is_file():
        raise InputError(f"{folder} holds the branches of a diagnosis, and is no run. Name the folder of the run.")
    with open_database(folder, write, create) as database:
        yield RunStore(folder, database)


def _parse_attempts(text: str) -> tuple[Attempt, ...]:
    return tuple(Attempt(**attempt) for attempt in json.loads(text))


def _attempts_at(record: Mapping[str, Any], actions: bytes | None) -> list[Attempt]:
    """All attempts at a trial that ended in an error, from its record and its stored actions."""
    earlier = [Attempt(**attempt) for attempt in record.get("earlier_attempts", ())]
    if actions is not None:
        return [*earlier, Attempt.after(view_array(actions), record["error"])]
    return [*earlier, Attempt(record["error"], policy_asked=record.get("policy_steps") != 0)]


def _to_bytes(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
