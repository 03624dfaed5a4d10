"""`robotrial demo`: `robotrial run` with the episodes and a served policy filled in."""

import shlex
import sys
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from robotrial.cli import run
from robotrial.cli.config_file import read_config
from robotrial.runner.config import RunConfig


def main(arguments: Sequence[str]) -> int:
    """Serve the demo policy and evaluate it. Any flag of `robotrial run` overrides the demo's settings."""
    python = shlex.quote(sys.executable)
    served = RunConfig(serve=f"{python} -m robotrial serve --policy demo --port {{port}}")
    return run.main(arguments, "demo", base=read_config(_settings_path(), served))


def _settings_path() -> Path:
    """The demo.toml that a world ships. By its bare name, a user's own file called demo would take its place."""
    worlds = Path(str(files("robotrial.worlds")))
    (path,) = worlds.glob("*/protocols/demo.toml")
    return path
