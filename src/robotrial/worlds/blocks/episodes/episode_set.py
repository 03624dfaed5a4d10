"""An episode set: states that were captured from the trials of a run, in one JSON file."""

import json
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from robotrial.core.episode import EpisodeSource
from robotrial.core.recovery import MAX_STATES, Skipped
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text, replacing
from robotrial.helpers.hashing import digest
from robotrial.worlds.blocks.episodes.content import episode_from
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode

FORMAT = "robotrial episode set"
FORMAT_VERSION = 1
FILE_NAME = "episode_set.json"
LIMIT_MB = 500
"""The size of the largest file that is read."""
GRADING = ("goal_ori_yaw_tol_deg", "strict_sides")
"""The options that say what a goal means."""

_MEND = "Name the --output-dir of robotrial capture."


def write_set(folder: Path, source: dict[str, Any], episodes: list[BlocksEpisode], skipped: list[Skipped]) -> None:
    """Write an episode set as `FILE_NAME`.

    Args:
        folder: The folder to write into.
        source: A description of the run that the states come from.
        episodes: The captured states. The provenance of each holds its `origin` and its `reason`.
        skipped: The trials that gave no state.
    """
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "source": source,
        "skipped": [asdict(trial) for trial in skipped],
        "states": [episode.provenance | {"episode": episode.content()} for episode in episodes],
    }
    with replacing(folder / FILE_NAME) as file:
        json.dump(document, file, indent=1, allow_nan=False)


class EpisodeSet(EpisodeSource):
    """The episodes that `robotrial capture` wrote. All are read and checked at once.

    Args:
        path: The set's folder or its file.
        preset: The room to draw the episodes in. Unset: the one that each was captured in.

    Attributes:
        path: The set's file.
        source: A description of the run that the states come from.

    Raises:
        InputError: If the file is no episode set, or if one of its states is not valid.
    """

    hashed_whole = True
    indices: list[int]

    def __init__(self, path: Path, preset: str | None = None) -> None:
        self._preset = preset
        self.path = _find_file(path.absolute())
        if self.path.name == FILE_NAME:
            self.name = self.path.parent.name
        else:
            self.name = self.path.stem

        document = _read_document(self.path)
        self.source: dict[str, Any] = document.get("source", {})

        self._episodes: dict[int, BlocksEpisode] = {}
        for number, state in enumerate(document["states"]):
            try:
                self._add_state(state)
            except InputError as error:
                raise InputError(f"State {number} of {self.path}: {error}") from error
        self.indices = sorted(self._episodes)

    def load(self, index: int) -> BlocksEpisode:
        """The episode with this index."""
        return self._episodes[index]

    def fingerprint(self) -> str:
        """A hash of all episodes, which does not depend on how the file spells them."""
        return self._hash

    def provenance(self) -> dict[str, Any]:
        """The set's file, its size, and the run that it was captured from."""
        return {"episode_set": str(self.path), "episodes_in_set": len(self.indices), "source": self.source}

    def objects(self) -> dict[str, tuple[str, ...]]:
        """The declared types of every object of the set, by its name."""
        types_by_name = {}
        for episode in self._episodes.values():
            for block in episode.blocks:
                types_by_name[block.name] = block.types
        return types_by_name

    def grading(self) -> dict[str, Any]:
        """The values that the `GRADING` options had in the run that the states come from."""
        return {name: self.source[name] for name in GRADING if name in self.source}

    @cached_property
    def _hash(self) -> str:
        return digest([self._episodes[index].digest() for index in self.indices])

    def _add_state(self, state: Any) -> None:
        if not isinstance(state, dict) or "episode" not in state:
            raise InputError('It must be an object with the key "episode".')

        episode = episode_from(state["episode"])
        if episode.index in self._episodes:
            raise InputError(f"The index {episode.index} is used twice. Give each state its own.")

        provenance = {
            "captured_from": state.get("origin"),
            "captured_reason": state.get("reason"),
            "source_problem": str(state.get("source_problem") or self.name),
        }
        self._episodes[episode.index] = replace(episode, provenance=provenance, preset=self._preset or episode.preset)


def _find_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    if not (path / FILE_NAME).is_file():
        raise InputError(f"{path} is not an episode set: it has no {FILE_NAME}. {_MEND}")
    return path / FILE_NAME


def _read_document(path: Path) -> dict[str, Any]:
    """Read a set's file, and check all of it but the states themselves."""
    try:
        document = json.loads(read_text(path, LIMIT_MB))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Copy or capture it again.") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'{path} is not an episode set: its "format" is not "{FORMAT}". {_MEND}')

    version = document.get("format_version")
    if type(version) is not int or version < 1:
        raise InputError(f'The "format_version" of {path} is {version!r:.40}. Set it to {FORMAT_VERSION}.')
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, from a newer robotrial. Upgrade to read it.")

    states = document.get("states")
    if not isinstance(states, list) or not 1 <= len(states) <= MAX_STATES:
        raise InputError(f'"states" in {path} must be a list of 1 to {MAX_STATES} states. Capture it again.')
    if not isinstance(document.get("source", {}), dict):
        raise InputError(f'"source" in {path} must be an object. Remove it.')
    return document
