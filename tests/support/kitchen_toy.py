"""The toy as a replay set: 12 episodes of 3 objects, with two views. Episode 5 fails its verification."""

from dataclasses import dataclass

import numpy as np

from support.toy import Toy, ToyEpisode, ToySource, ToyWorld


@dataclass(frozen=True, kw_only=True)
class SavedEpisode(ToyEpisode):
    """An episode that belongs to the group of its object. One object's name looks like markup."""

    def groups(self):
        return {"object": ("jar", "[b]donut", "teapot")[self.index // 4], "layout": 1}


class SavedSource(ToySource):
    """Twelve episodes, of which the last four have a farther target."""

    indices = range(12)

    def load(self, index):
        return SavedEpisode(index=index, target=(0.5, 0.5) if index < 8 else (1, 1))


class CheckedWorld(ToyWorld):
    """A world that refuses episode 5, has a note on the first two, and keeps a file for each."""

    def reset(self, slots, episodes):
        super().reset(slots, episodes)
        return {slot: "Episode 5 is not as it was saved." for slot in slots.tolist() if self.index[slot] == 5}

    def report(self, slot):
        return {"notes": ["The masses changed."] if self.index[slot] < 2 else []}

    def files(self, slot):
        return {f"kept/{self.index[slot]}.txt": b"start"}


class Saved(Toy):
    """The task, whose videos show two views side by side."""

    views = ("center", "wrist")

    def source(self):
        return SavedSource(0)

    def make_world(self, options):
        return CheckedWorld(options.num_envs, self.on_reset)

    def draw(self, episode, states):
        return (np.hstack([frame, 255 - frame]) for frame in super().draw(episode, states))
