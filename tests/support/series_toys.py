"""An axis for the toy, and policies that show how the runs of a series reach them."""

import os
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np

from robotrial.core.variation import InvalidSceneError, SceneAxis
from support.toy import Seeker, Toy

FARTHER = "support.series_toys:Farther"


class Farther(SceneAxis):
    """Moves the target away along x. A target beyond 3 is no fair test."""

    name = "farther"
    unit = "m"

    def vary_episode(self, episode, change):
        x, y = episode.target
        if x + change.level > 3:
            raise InvalidSceneError("The target is off the table.")
        return replace(episode, target=(x + change.level, y))


class Counted(Toy):
    """Writes a line to `worlds` for each world that is built, and to `sources` for each source that is opened."""

    def source(self):
        _append("sources")
        return super().source()

    def make_world(self, options):
        _append("worlds")
        return super().make_world(options)


class Logged(Seeker):
    """Writes a line to `models` when it is built, and the episodes of each batch to `batches`."""

    def __init__(self, checkpoint="a"):
        super().__init__(Path("checkpoint").read_text() if Path("checkpoint").exists() else checkpoint)
        _append("models")

    def infer(self, obs):
        _append("batches", " ".join(map(str, obs["index"])))
        return super().infer(obs)


class SeededById(Seeker):
    """Draws its noise from `__trial_id__`, and still declares that it is reproducible."""

    def infer(self, obs):
        return super().infer(obs | {"__seed__": obs["__trial_id__"] * 1000 + obs["__step__"]})


class RememberingById(Seeker):
    """Heads for the target that it saw first, which it keeps under `__trial_id__` without declaring a state."""

    reproducible = False

    def __init__(self):
        super().__init__()
        self._first_offsets = {}

    def infer(self, obs):
        for trial_id, is_reset, offset in zip(obs["__trial_id__"], obs["__reset__"], obs["offset"], strict=True):
            if is_reset:
                self._first_offsets[trial_id] = offset
        remembered = np.stack([self._first_offsets[trial_id] for trial_id in obs["__trial_id__"]])
        return super().infer(obs | {"offset": obs["offset"] + remembered / 100})


class Fatal(Seeker):
    """While the file `victim` exists, its 15th call removes it and sends the signal in it to a process."""

    calls = 0

    def infer(self, obs):
        self.calls += 1
        victim = Path("victim")
        if self.calls == 15 and victim.exists():
            process, name = victim.read_text().split()
            victim.unlink()
            os.kill(os.getpid() if process == "worker" else int(process), signal.Signals[name])
        return super().infer(obs)


def _append(name, line=""):
    with Path(name).open("a") as file:
        print(line, file=file)
