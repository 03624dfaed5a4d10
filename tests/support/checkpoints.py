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
        return {"actions": np.where((obs["index"] % 10 < self._skill)[:, None], super().infer(obs)["actions"], 0)}


if __name__ == "__main__":
    with Path("served.txt").open("a") as log:
        print(sys.argv[1], file=log)
    PolicyServer(Skilled(int(Path(sys.argv[1]).read_text())), port=int(sys.argv[2])).serve_forever()
