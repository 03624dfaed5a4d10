"""Commands in the environment that has the real RoboCasa and robosuite."""

import os
import shlex
import subprocess
from pathlib import Path

from support.commands import Ended, read_json
from support.environments import OSMESA, python_of

TASK = "--task PickPlaceCounterToCabinet"
KITCHENS = """--robosuite-args '{"layout_ids": [1, 2], "style_ids": [1, 2]}'"""
"""It keeps to the placeholder kitchens."""


def python():
    """Return that environment's interpreter, quoted for a shell."""
    return shlex.quote(str(python_of("robocasa-placeholders")))


def module(line, assets=""):
    """Run `python -m LINE` there with these assets, and return how it ended."""
    variables = {"PYTHONPATH": Path(__file__).parents[1], "ROBOCASA_ASSETS_PATH": assets, **OSMESA}
    command = shlex.split(f"{python()} -m {line}")
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    return Ended(done.returncode, done.stdout, done.stderr)


def succeed(line, assets=""):
    """Run `python -m LINE` there, and fail unless its status is 0."""
    ended = module(line, assets)
    assert ended.status == 0, ended.out + ended.err
    return ended


def records(folder):
    """Return the records of a run folder."""
    return read_json(Path(folder) / "eval_episodes.json")


def words(ended):
    """Return all that a command printed, without the terminal's line breaks."""
    return " ".join((ended.out + ended.err).split())
