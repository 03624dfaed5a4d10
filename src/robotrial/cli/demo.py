"""`robotrial demo`: `robotrial run` with a problem and a served policy filled in."""

import shlex
import sys
from collections.abc import Sequence

from robotrial.cli import run
from robotrial.runner.config import RunConfig


def main(arguments: Sequence[str]) -> int:
    serve = f"{shlex.quote(sys.executable)} -m robotrial serve --policy demo --port {{port}}"
    base = RunConfig(problem="stack2", num_episodes=20, episode_length_s=10.0, serve=serve)
    return run.main(arguments, "demo", base)
