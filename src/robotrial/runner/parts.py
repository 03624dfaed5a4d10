"""One task of a run, opened and checked. A benchmark has one such part for each of its entries."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from robotrial.config.options import Role
from robotrial.core.episode import FORMER_SHA256, Episode, EpisodeSource
from robotrial.core.protocol import VARIATIONS
from robotrial.core.rules import Rules
from robotrial.core.task import Task
from robotrial.core.variation import Setting
from robotrial.helpers.hashing import digest
from robotrial.helpers.plugins import is_users
from robotrial.runner.config import RunConfig
from robotrial.variations.registry import find_axis
from robotrial.variations.settings import protocol_of, read_settings
from robotrial.worlds.registry import open_task

CHOICE_OF_EPISODES = ("num_episodes", "episode_indices", "per_object", "episodes_per_task", "override")
"""The options by which a run chooses among its tasks' episodes."""


@dataclass(frozen=True)
class Part:
    """A task with its options and its episodes."""

    config: RunConfig
    """The options of a run of this task alone, with its defaults filled in."""
    task: Task
    source: EpisodeSource
    vary: tuple[Setting, ...] = ()
    """What its `--vary` says."""
    _episodes: dict[int, Episode] = field(default_factory=dict)
    """Those that have been read. Parts that `PartCache` derives from this one share them."""

    @classmethod
    def open(cls, config: RunConfig) -> "Part":
        """The task that these options name. Raises `InputError` if there is none."""
        task = open_task(config)
        return cls(task.config.with_defaults(), task, task.source(), read_settings(config.vary, task))

    @property
    def rules(self) -> Rules:
        """When the task's trials end."""
        return Rules.of(self.config, self.task.control_hz)

    def options_beyond(self, config: RunConfig) -> dict[str, Any]:
        """The task's options that differ from a run's, and can change a score.

        They are the same for runs that choose other episodes of the task, so that those can share a world.
        """
        declared = self.config.declared()
        changes = self.config.changes_from(config)
        changes.pop("vary", None)  # Each job carries its own variation.
        changes |= {name: getattr(self.config, name) for name in CHOICE_OF_EPISODES}
        return {name: value for name, value in changes.items() if declared[name].role is not Role.MACHINERY}

    def read(self, indices: Sequence[int]) -> dict[int, Episode]:
        """These episodes, by index. Raises `InputError` if one cannot be run."""
        self._episodes.update({index: self.source.load(index) for index in indices if index not in self._episodes})
        episodes = {index: self._episodes[index] for index in indices}
        rules = self.rules
        for episode in episodes.values():
            rules.step_limit(episode)  # It refuses an episode for which the rules give no time limit.
        for setting in self.vary:
            find_axis(setting.axis, self.task).check_episodes(list(episodes.values()), setting.level)
        return episodes

    def protocol(self, indices: list[int], first_episodes: Mapping[int, Episode]) -> dict[str, Any]:
        """The protocol of a run of these episodes."""
        protocol = {
            "episodes": self._episodes_protocol(indices, first_episodes),
            "scoring": self.rules.protocol(),
            "world": self.task.protocol() | self.task.protocol_of_episodes(list(first_episodes.values())),
        }
        if self.vary:
            protocol[VARIATIONS] = protocol_of(self.vary, self.task, self.config.check_solvable)
        unstated_rules = self._unstated_rules()
        if unstated_rules:
            protocol["options"] = unstated_rules
        return protocol

    def _episodes_protocol(self, indices: list[int], first_episodes: Mapping[int, Episode]) -> dict[str, Any]:
        """The part of the protocol that identifies the episodes. The source's fingerprint stands in for unread ones."""
        has_unread_episodes = len(first_episodes) < len(indices)
        fingerprint = self.source.fingerprint() if has_unread_episodes else None
        episode_hashes = [
            episode.provenance.get(FORMER_SHA256) or episode.digest() for episode in first_episodes.values()
        ]
        protocol = {"count": len(indices), "sha256": digest([indices, episode_hashes, fingerprint])}

        if fingerprint is not None or self.config.replay:  # An episode's hash leaves out its recorded actions.
            content_sha256 = self.source.content_sha256(indices)
            if content_sha256:
                protocol["content_sha256"] = content_sha256
        if self.source.hashed_whole:
            protocol["set_sha256"] = self.source.fingerprint()
        return protocol

    def _unstated_rules(self) -> dict[str, Any]:
        """The rules of a task of the user's own, which may heed them and leave them out of its protocol.

        The options that the task declares are always listed, as their defaults may change.
        """
        if not is_users(type(self.task)):
            return {}

        stated_elsewhere = {"vary", *(rule.name for rule in fields(Rules))}
        values = self.config.to_json()
        rules = {}
        for name, option in self.config.declared().items():
            if option.role is not Role.RULES or name in stated_elsewhere:
                continue
            is_declared_by_task = name not in RunConfig.declared()
            if is_declared_by_task or self.config.is_given(name):
                rules[name] = values[name]
        return rules


OpenPart = Callable[[RunConfig], Part]
"""`Part.open`, or what stands in for it."""


class PartCache:
    """Opens a task once, and reads its episodes once, for all runs that differ only in `vary` and in their output."""

    def __init__(self) -> None:
        self._parts: dict[str, Part] = {}

    def open(self, config: RunConfig) -> Part:
        """What `Part.open` gives, except that the task's own `config` is that of the first such run."""
        own_options = {name: getattr(config, name) for name in ("vary", "label", "output_dir")}
        key = digest(config.to_json() | dict.fromkeys(own_options))
        if key not in self._parts:
            self._parts[key] = Part.open(config)

        part = self._parts[key]
        return replace(part, config=replace(part.config, **own_options), vary=read_settings(config.vary, part.task))
