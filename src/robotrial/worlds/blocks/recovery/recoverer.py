"""The blocks world's part of `robotrial capture` and `robotrial recover`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from robotrial.core.recovery import Recoverer, Screening, Skipped
from robotrial.core.trial import Rollout
from robotrial.worlds.blocks.episodes import episode_set
from robotrial.worlds.blocks.episodes.content import from_content
from robotrial.worlds.blocks.episodes.episode import BlocksEpisode
from robotrial.worlds.blocks.options import BlocksOptions
from robotrial.worlds.blocks.recovery import screening, states


class BlocksRecoverer(Recoverer):
    """Captures states of the blocks world into one JSON file, and screens them by holding the arm still."""

    file_name = episode_set.FILE_NAME
    grading_options = episode_set.GRADING
    unreachable_rule = screening.RULE
    why_solved = "The goal already holds, once the blocks rest and an empty hand is open."
    why_collided = "The oracle knocked another block at step {step}."
    why_seemingly_solved = "a block is still in the hand, or does not stay"

    def episode_at(self, rollout: Rollout, step: int) -> BlocksEpisode:
        """The episode that starts from a trial's state. It is built from the run's store alone."""
        episode = from_content(rollout.episode)
        return states.episode_at(episode, rollout.states, rollout.actions, step, rollout.record.get("shove_step"))

    def write_set(
        self, folder: Path, source: dict[str, Any], episodes: list[BlocksEpisode], skipped: list[Skipped]
    ) -> None:
        """Write the set's JSON file into `folder`."""
        episode_set.write_set(folder, source, episodes, skipped)

    def read_set(self, path: Path) -> episode_set.EpisodeSet:
        """The episode set in this folder or file, with every value checked."""
        return episode_set.EpisodeSet(path)

    def screen(self, episodes: Sequence[BlocksEpisode], config: BlocksOptions) -> Iterator[Screening]:
        """What holding still makes of each episode."""
        return screening.screen(episodes, config)
