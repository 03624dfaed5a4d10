"""An episode set: states that were captured from the trials of a run, in one JSON file."""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from robotrial.core.episode import EpisodeSource
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text, replacing
from robotrial.helpers.hashing import digest
from robotrial.worlds.blocks.episodes.content import episode_from
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode

FORMAT, FORMAT_VERSION = "robotrial episode set", 1
FILE_NAME = "episode_set.json"
MAX_STATES, LIMIT_MB = 50_000, 500
GRADING = ("goal_ori_yaw_tol_deg", "strict_sides")
"""The options that say what a goal means."""

_MEND = "Name the --output-dir of robotrial capture."


@dataclass(frozen=True)
class Skipped:
    episode_index: int
    policy_seed: int
    reason: str


def write_set(folder: Path, source: dict[str, Any], episodes: list[BlocksEpisode], skipped: list[Skipped]) -> None:
    """Each episode's provenance has its `origin` and its `reason`."""
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "source": source,
        "skipped": [asdict(item) for item in skipped],
        "states": [episode.provenance | {"episode": episode.content()} for episode in episodes],
    }
    with replacing(folder / FILE_NAME) as file:
        json.dump(document, file, indent=1, allow_nan=False)


class EpisodeSet(EpisodeSource):
    """`path` is the set's folder or its file."""

    hashed_whole = True
    indices: list[int]

    def __init__(self, path: Path) -> None:
        path = path.absolute()
        if path.is_dir() and not (path / FILE_NAME).is_file():
            raise InputError(f"{path} is not an episode set: it has no {FILE_NAME}. {_MEND}")
        self.path = path / FILE_NAME if path.is_dir() else path
        self.name = self.path.parent.name if self.path.name == FILE_NAME else self.path.stem
        document = _read(self.path)
        self.source: dict[str, Any] = document.get("source", {})
        self._episodes: dict[int, BlocksEpisode] = {}
        for number, state in enumerate(document["states"]):
            try:
                self._add(state)
            except InputError as error:
                raise InputError(f"State {number} of {self.path}: {error}") from error
        self.indices = sorted(self._episodes)

    def load(self, index: int) -> BlocksEpisode:
        return self._episodes[index]

    def fingerprint(self) -> str:
        return self._hash

    def provenance(self) -> dict[str, Any]:
        return {"episode_set": str(self.path), "episodes_in_set": len(self.indices), "source": self.source}

    def objects(self) -> dict[str, tuple[str, ...]]:
        """The declared types of every object of the set, by its name."""
        return {block.name: block.types for episode in self._episodes.values() for block in episode.blocks}

    def grading(self) -> dict[str, Any]:
        """As in the run that the states come from."""
        return {name: self.source[name] for name in GRADING if name in self.source}

    @cached_property
    def _hash(self) -> str:
        return digest([self._episodes[index].digest() for index in self.indices])

    def _add(self, state: Any) -> None:
        if not isinstance(state, dict) or "episode" not in state:
            raise InputError('It must be an object with the key "episode".')
        episode = episode_from(state["episode"])
        if episode.index in self._episodes:
            raise InputError(f"The index {episode.index} is used twice. Give each state its own.")
        provenance = {"captured_from": state.get("origin"), "captured_reason": state.get("reason")}
        provenance["source_problem"] = str(state.get("source_problem") or self.name)
        self._episodes[episode.index] = replace(episode, provenance=provenance)


def _read(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(read_text(path, LIMIT_MB))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Copy or capture it again.") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'{path} is not an episode set: its "format" is not "{FORMAT}". {_MEND}')
    version, states = document.get("format_version"), document.get("states")
    if type(version) is not int or version < 1:
        raise InputError(f'The "format_version" of {path} is {version!r:.40}. Set it to {FORMAT_VERSION}.')
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, from a newer robotrial. Upgrade to read it.")
    if not isinstance(states, list) or not 1 <= len(states) <= MAX_STATES:
        raise InputError(f'"states" in {path} must be a list of 1 to {MAX_STATES} states. Capture it again.')
    if not isinstance(document.get("source", {}), dict):
        raise InputError(f'"source" in {path} must be an object. Remove it.')
    return document
