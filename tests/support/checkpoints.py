"""Checkpoints of the toy policy: files that hold a skill from 0 to 10. Run this module to serve one."""

import sys
from pathlib import Path

import numpy as np

from robotrial import PolicyServer
from support.toy import Seeker


class Skilled(Seeker):
    """Solves `skill` of every ten episodes, and holds still in the others."""

    def __init__(self, skill):
        super().__init__(f"skill {skill}")
        self._skill = skill

    def infer(self, obs):
        solves = obs["index"] % 10 < self._skill
        actions = super().infer(obs)["actions"]
        return {"actions": np.where(solves[:, None], actions, 0)}


if __name__ == "__main__":
    checkpoint = sys.argv[1]
    port = int(sys.argv[2])
    with Path("served.txt").open("a") as log:
        print(checkpoint, file=log)

    skill = int(Path(checkpoint).read_text())
    PolicyServer(Skilled(skill), port=port).serve_forever()
