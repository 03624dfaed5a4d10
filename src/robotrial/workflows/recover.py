"""The oracle's demonstrations from captured states, and an account of every state."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any, Literal

from robotrial.helpers.errors import InputError
from robotrial.helpers.files import check_empty, replacing, writing_to
from robotrial.helpers.formats import to_json
from robotrial.results import store
from robotrial.runner.config import RunConfig
from robotrial.workflows.capture import capture
from robotrial.workflows.generate import record_demonstrations
from robotrial.worlds.blocks.episodes import captured
from robotrial.worlds.blocks.episodes.captured import EpisodeSet
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.recovery.screening import RULE, Screening, screen

FILE_NAME, FORMAT_VERSION = "recovery.json", 1
TIME_LIMIT_S = 120.0

Outcome = Literal["recovered", "goal_holds", "gave_up", "timed_out", "collision", "error"]


@dataclass(frozen=True)
class State:
    index: int
    """In the episode set."""
    origin: Any
    failure: str | None
    """Why its trial was captured."""
    outcome: Outcome
    reason: str | None
    """Why it has no demonstration."""
    unreachable: str | None
    """Why, by a rule that does not depend on the outcome."""
    dataset_episode_index: int | None


@dataclass(frozen=True, repr=False)
class Recovery:
    folder: Path
    """It holds no dataset if no state was recovered."""
    states: list[State]
    num_frames: int
    seemingly_solved: list[int]
    """The states in which each part of the goal holds at the start, although holding still does not solve them."""

    @property
    def counts(self) -> dict[str, int]:
        """`reachable` counts the states that needed a demonstration and could have had one."""
        outcomes = Counter(state.outcome for state in self.states)
        reachable = [state for state in self.states if state.outcome != "goal_holds" and not state.unreachable]
        return {
            "states": len(self.states),
            "goal_holds": outcomes["goal_holds"],
            "unreachable": len(self.states) - len(reachable) - outcomes["goal_holds"],
            "reachable": len(reachable),
            "recovered": outcomes["recovered"],
            "recovered_reachable": sum(state.outcome == "recovered" for state in reachable),
        }

    @property
    def exit_status(self) -> int:
        return int(any(state.outcome == "error" for state in self.states))


def recover(
    source: str | Path,
    output_dir: str | Path,
    *,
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
        cameras: Draw the camera videos, at `image_size`.

    Example:
        recovery = robotrial.recover("runs/first", "recoveries", image_size="128x128")
        print(recovery.counts)
    """
    folder = Path(output_dir).expanduser()
    options = {"image_size": image_size, "episode_length_s": episode_length_s, "go_home": go_home}
    config = RunConfig(episode_set=folder / captured.FILE_NAME, num_workers=num_workers).updated(options)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(source).expanduser()
        found = EpisodeSet(capture(path, scratch).folder if (path / store.FILE_NAME).is_file() else path)
        config = config.updated(found.grading())
        _keep(found, folder)
    episodes = [found.load(index) for index in found.indices]
    screenings = dict(zip(found.indices, screen(episodes, config), strict=True))
    failures, frames = {}, 0
    if wanted := [index for index, screening in screenings.items() if not screening.goal_holds]:
        config = config.updated({"episode_indices": wanted})
        made = record_demonstrations(config, folder, cameras=cameras, progress=progress)
        failures, frames = {record["episode_index"]: record for record in made.dropped}, made.num_frames
    numbers = count()
    states = [_account(one, screenings[one.index], failures.get(one.index), numbers) for one in episodes]
    seeming = [index for index in wanted if screenings[index].parts_hold_at_start]
    recovery = Recovery(folder, states, frames, seeming)
    document = {"format_version": FORMAT_VERSION, "set_sha256": found.fingerprint(), "unreachable_rule": RULE}
    document |= {"episode_length_s": config.episode_length_s, "counts": recovery.counts}
    with replacing(folder / FILE_NAME) as file:
        file.write(to_json(document | {"states": [asdict(state) for state in states]}, indent=2))
    return recovery


def _keep(found: EpisodeSet, folder: Path) -> None:
    """The dataset gets a copy of the set, by which a repeated command also knows its folder."""
    copy = folder / captured.FILE_NAME
    if copy.is_file():
        if EpisodeSet(copy).fingerprint() != found.fingerprint():
            raise InputError(f"{folder} holds other states. Choose another --output-dir.")
        return
    check_empty(folder)
    with writing_to(folder), found.path.open("rb") as original, replacing(copy, binary=True) as file:
        shutil.copyfileobj(original, file)


def _account(
    episode: BlocksEpisode, screening: Screening, failure: dict[str, Any] | None, numbers: Iterator[int]
) -> State:
    outcome: Outcome = "recovered"
    reason = None
    if screening.goal_holds:
        outcome, reason = "goal_holds", "The goal already holds, once the blocks rest and an empty hand is open."
    elif failure is not None:
        outcome, reason = _why(failure)
    origin, cause = episode.provenance["captured_from"], episode.provenance["captured_reason"]
    number = next(numbers) if outcome == "recovered" else None
    return State(episode.index, origin, cause, outcome, reason, screening.unreachable, number)


def _why(record: dict[str, Any]) -> tuple[Outcome, str]:
    if record["error"]:
        return "error", record["error"]
    if record.get("invalid_action") is not None:
        return "gave_up", record["invalid_action"]
    if record["collision"]:
        return "collision", f"The oracle knocked another block at step {record['collision_step']}."
    if record["timed_out"]:
        return "timed_out", f"The oracle was not done in {record['episode_seconds']:g} s."
    reasons = [note for note in record.get("notes", ()) if "oracle gave up" in note]
    return "gave_up", reasons[0] if reasons else "The oracle said done, but the goal did not last."
