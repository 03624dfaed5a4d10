"""The shell commands that outputs suggest to the user."""

import shlex
from pathlib import Path


def resume_command(folder: Path) -> str:
    """The command that finishes the run in `folder`."""
    return f"robotrial resume {shlex.quote(str(folder))}"
