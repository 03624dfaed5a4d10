"""Recording the oracle's demonstrations from captured states, with an account of every state."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from robotrial.core.episode import Episode
from robotrial.core.recovery import CapturedStates, CapturesStates, Recoverer, Screening
from robotrial.helpers.documents import opened_document
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import check_empty, replacing, writing_to
from robotrial.helpers.formats import to_json
from robotrial.results import store
from robotrial.runner.config import RunConfig
from robotrial.workflows.capture import capture, check_max_states
from robotrial.workflows.generate import record_demonstrations
from robotrial.workflows.reasons import choose_causes, read_reasons
from robotrial.worlds.registry import find_simulator

FILE_NAME = "recovery.json"
FORMAT_VERSION = 1
TIME_LIMIT_S = 120.0

Outcome = Literal["recovered", "goal_holds", "gave_up", "timed_out", "collision", "error"]


@dataclass(frozen=True)
class State:
    """What became of one captured state."""

    index: int
    """The state's index in the episode set."""
    origin: Any
    """The trial and the step that the state was captured from."""
    failure: str | None
    """Why that trial was captured."""
    outcome: Outcome
    reason: str | None
    """Why the state has no demonstration."""
    unreachable: str | None
    """Why the goal is out of reach, by a rule that does not depend on the outcome."""
    dataset_episode_index: int | None
    """The index of the state's demonstration in the dataset."""


@dataclass(frozen=True, repr=False)
class Recovery:
    """What `recover` has written, and what became of each state."""

    folder: Path
    """The dataset's folder. It holds no dataset if no state was recovered."""
    states: list[State]
    num_frames: int
    """The length of all demonstrations together."""
    seemingly_solved: list[int]
    """The states in which each part of the goal holds at the start, although holding still does not solve them."""

    @property
    def counts(self) -> dict[str, int]:
        """The number of states of each kind. `reachable` ones needed a demonstration and could have had one."""
        unsolved = [state for state in self.states if state.outcome != "goal_holds"]
        reachable = [state for state in unsolved if not state.unreachable]
        outcomes = Counter(state.outcome for state in self.states)
        reachable_outcomes = Counter(state.outcome for state in reachable)
        return {
            "states": len(self.states),
            "goal_holds": outcomes["goal_holds"],
            "unreachable": len(unsolved) - len(reachable),
            "reachable": len(reachable),
            "recovered": outcomes["recovered"],
            "recovered_reachable": reachable_outcomes["recovered"],
        }

    @property
    def exit_status(self) -> int:
        """1 if the trial of any state ended in an error, else 0."""
        if any(state.outcome == "error" for state in self.states):
            return 1
        return 0


def recover(
    source: str | Path,
    output_dir: str | Path,
    *,
    reasons: str | Sequence[str] | None = None,
    max_states: int | None = None,
    cameras: bool = True,
    image_size: str | None = None,
    episode_length_s: float = TIME_LIMIT_S,
    go_home: bool = False,
    num_workers: int | None = None,
    progress: bool = False,
) -> Recovery:
    """Record the oracle from captured states, as `robotrial recover` does. Call it again to resume.

    Args:
        source: An episode set, or a run, whose failed trials are then captured at their last state.
        output_dir: The dataset's folder.
        reasons: Recover only the states with these causes of failure, as in "dropped,never grasped". Unset: all.
        max_states: Recover only the first so many of them.
        cameras: Draw the camera videos, at `image_size`.
        episode_length_s: The oracle's time limit, in simulated seconds.
        progress: Show a progress bar.

    `image_size`, `go_home` and `num_workers` are the options of `RunConfig`.

    Example:
        recovery = robotrial.recover("runs/first", "recoveries", image_size="128x128")
        print(recovery.counts)
    """
    folder = Path(output_dir).expanduser()
    reasons = read_reasons(reasons)
    check_max_states(max_states)
    recoverer = find_recoverer(folder)
    config = RunConfig(episode_set=folder / recoverer.file_name, num_workers=num_workers)
    config = config.updated({"image_size": image_size, "episode_length_s": episode_length_s, "go_home": go_home})

    with tempfile.TemporaryDirectory() as scratch:
        source = Path(source).expanduser()
        is_run = (source / store.FILE_NAME).is_file()
        if is_run:
            source = capture(source, scratch, reasons=reasons, max_states=max_states).folder
            reasons = None
        episode_set = recoverer.read_set(source)
        episodes = _chosen_states(episode_set, reasons)[:max_states]
        config = config.updated(episode_set.grading())
        _copy_set(episode_set, recoverer, folder)

    _check_same_choice(episodes, folder)
    recovery = _demonstrate(episodes, recoverer, config, folder, cameras, progress)
    _write_account(recovery, episode_set, recoverer, config)
    return recovery


def find_recoverer(episode_set: Path) -> Recoverer:
    """The recoverer of the simulator that would run an episode set at this path."""
    simulator = find_simulator(RunConfig(episode_set=episode_set))
    assert isinstance(simulator, CapturesStates)
    return simulator.make_recoverer()


def _chosen_states(episode_set: CapturedStates, reasons: str | None) -> list[Episode]:
    """The episodes of the states that `--reasons` names."""
    episodes = [episode_set.load(index) for index in episode_set.indices]
    causes = [str(episode.provenance["captured_reason"] or "unknown") for episode in episodes]
    chosen = choose_causes(reasons, causes)
    return [episode for episode, cause in zip(episodes, causes, strict=True) if cause in chosen]


def _check_same_choice(episodes: Sequence[Episode], folder: Path) -> None:
    """Refuse to go on in a folder that holds the recoveries of another choice of states."""
    account = folder / FILE_NAME
    if not account.is_file():
        return
    with opened_document(account, FORMAT_VERSION, mend="remove it") as document:
        earlier = [state["index"] for state in document["states"]]
    if earlier != [episode.index for episode in episodes]:
        raise InputError(f"{folder} was made with other --reasons or --max-states. Choose another --output-dir.")


def _copy_set(episode_set: CapturedStates, recoverer: Recoverer, folder: Path) -> None:
    """Give the dataset a copy of the set, by which a repeated command also knows its folder."""
    copy = folder / recoverer.file_name
    if copy.is_file():
        if recoverer.read_set(copy).fingerprint() != episode_set.fingerprint():
            raise InputError(f"{folder} holds other states. Choose another --output-dir.")
        return

    check_empty(folder)
    with writing_to(folder), episode_set.path.open("rb") as original, replacing(copy, binary=True) as file:
        shutil.copyfileobj(original, file)


def _demonstrate(
    episodes: Sequence[Episode], recoverer: Recoverer, config: RunConfig, folder: Path, cameras: bool, progress: bool
) -> Recovery:
    """Screen the states, and run the oracle on those that holding still does not solve."""
    indices = [episode.index for episode in episodes]
    screenings = dict(zip(indices, recoverer.screen(episodes, config), strict=True))
    unsolved = [index for index, screening in screenings.items() if not screening.goal_holds]

    failures = {}
    num_frames = 0
    if unsolved:
        config = config.updated({"episode_indices": unsolved})
        demonstrations = record_demonstrations(config, folder, cameras=cameras, progress=progress)
        failures = {record["episode_index"]: record for record in demonstrations.dropped}
        num_frames = demonstrations.num_frames

    states = _account_for(episodes, screenings, failures, recoverer)
    seemingly_solved = [index for index in unsolved if screenings[index].parts_hold_at_start]
    return Recovery(folder, states, num_frames, seemingly_solved)


def _account_for(
    episodes: Sequence[Episode],
    screenings: Mapping[int, Screening],
    failures: Mapping[int, dict[str, Any]],
    recoverer: Recoverer,
) -> list[State]:
    """What became of each state. `failures` has the records of the oracle's failed trials, by episode."""
    states = []
    num_recovered = 0
    for episode in episodes:
        screening = screenings[episode.index]
        outcome: Outcome
        reason = None
        dataset_episode_index = None
        if screening.goal_holds:
            outcome = "goal_holds"
            reason = recoverer.why_solved
        elif episode.index in failures:
            outcome, reason = _why_failed(failures[episode.index], recoverer)
        else:
            outcome = "recovered"
            dataset_episode_index = num_recovered
            num_recovered += 1

        state = State(
            index=episode.index,
            origin=episode.provenance["captured_from"],
            failure=episode.provenance["captured_reason"],
            outcome=outcome,
            reason=reason,
            unreachable=screening.unreachable,
            dataset_episode_index=dataset_episode_index,
        )
        states.append(state)
    return states


def _why_failed(record: dict[str, Any], recoverer: Recoverer) -> tuple[Outcome, str]:
    """The outcome of a trial that the oracle did not win, and a sentence that explains it."""
    if record["error"]:
        return "error", record["error"]
    if record.get("invalid_action") is not None:
        return "gave_up", record["invalid_action"]
    if record["collision"]:
        return "collision", recoverer.why_collided.format(step=record["collision_step"])
    if record["timed_out"]:
        return "timed_out", f"The oracle was not done in {record['episode_seconds']:g} s."
    for note in record.get("notes", ()):
        if "oracle gave up" in note:
            return "gave_up", note
    return "gave_up", "The oracle said done, but the goal did not last."


def _write_account(recovery: Recovery, episode_set: CapturedStates, recoverer: Recoverer, config: RunConfig) -> None:
    document = {
        "format_version": FORMAT_VERSION,
        "set_sha256": episode_set.fingerprint(),
        "unreachable_rule": recoverer.unreachable_rule,
        "episode_length_s": config.episode_length_s,
        "counts": recovery.counts,
        "states": [asdict(state) for state in recovery.states],
    }
    with replacing(recovery.folder / FILE_NAME) as file:
        file.write(to_json(document, indent=2))
