"""What a search for failures keeps besides its runs: its progress, and the episodes of its region."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from robotrial.comparison.regions.model import Search
from robotrial.comparison.regions.region import Region
from robotrial.config.options import Role
from robotrial.helpers.documents import read_document, write_document
from robotrial.helpers.files import replacing, writing_to
from robotrial.runner.config import RunConfig

FORMAT_VERSION = 1
SEARCH = "search"
"""The search's folder, within that of its policy."""
FILE_NAME = "search.json"
TEST = "test.toml"
TRAIN = "train.toml"

_CHOOSING_EPISODES = ("episode_indices", "num_episodes", "smoke_test")
_LIMITING_A_POLICY = ("episode_length_s", "expert_timeout_scale", "episode_end", "replay", "replay_clip_stats")
"""The rules that must not cut the oracle's demonstrations short."""
_PURPOSES = {
    TEST: "to test a policy on: robotrial run --config test.toml",
    TRAIN: "to train on: robotrial generate --config train.toml. None of them is in test.toml",
}


@dataclass(frozen=True)
class Progress:
    """What a search has fixed so far. A resume keeps to it, so no region is ever chosen after its test has begun."""

    budget: int
    vary: str | None
    region: Region | None = None
    result: Search | None = None
    """It has no commands, as they name the folder where it is now."""
    commands: dict[str, list[str]] = field(default_factory=dict)
    """For `run` and `generate`: the name of the file for `--config`, and then the further arguments."""

    def result_in(self, folder: Path) -> Search | None:
        """The finished search, with the commands that take its episodes from its `folder`."""
        if self.result is None:
            return None
        commands = {}
        for verb, (file_name, *arguments) in self.commands.items():
            commands[verb] = shlex.join(["robotrial", verb, "--config", str(folder.absolute() / file_name), *arguments])
        return replace(self.result, commands=commands)


def read_progress(folder: Path) -> Progress | None:
    """The progress of the search in this folder, if it has begun. Raises `InputError` for a damaged or newer file."""
    path = folder / FILE_NAME
    if not path.is_file():
        return None
    return read_document(path, Progress, FORMAT_VERSION, f"remove {folder} to search anew")


def write_progress(progress: Progress, folder: Path) -> None:
    """Keep a search's progress in its folder."""
    write_document(folder / FILE_NAME, progress, FORMAT_VERSION)


def save_episodes(path: Path, config: RunConfig, indices: Sequence[int], region: Region) -> None:
    """Write `TEST` or `TRAIN`: a file for `--config` with these episodes, and the source and the rules of `config`."""
    if config.smoke_test:  # Its time limit is a rule.
        config = config.with_defaults()
    left_out = _CHOOSING_EPISODES if path.name == TEST else (*_CHOOSING_EPISODES, *_LIMITING_A_POLICY)

    where = json.dumps(str(region), ensure_ascii=False)  # A category may have a line break in it.
    lines = [f"# {len(indices)} episodes where {where},", f"# {_PURPOSES[path.name]}."]
    for name, value in config.to_json().items():
        is_of_protocol = config.declared()[name].role in (Role.EPISODES, Role.RULES)
        if is_of_protocol and config.is_given(name) and value is not None and name not in left_out:
            lines.append(f"{name} = {_as_toml(value)}")
    lines.append(f"episode_indices = {_as_toml(sorted(indices))}")

    with writing_to(path.parent), replacing(path) as file:
        file.write("\n".join(lines) + "\n")


def _as_toml(value: Any) -> str:
    """TOML writes text, whole numbers, booleans and lists as JSON does. Infinity is inf, as in Python."""
    if isinstance(value, float):
        return repr(value)
    return json.dumps(value, ensure_ascii=False)
