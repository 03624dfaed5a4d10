"""The shell commands that outputs suggest to the user."""

import shlex
from pathlib import Path

from robotrial.config.text import flag


def resume_command(folder: Path) -> str:
    """The command that finishes the run in `folder`."""
    return f"robotrial resume {shlex.quote(str(folder))}"


def view_command(*folders: Path) -> str:
    """The command that serves the pages of one folder, or the comparison of several, and draws their videos."""
    return shlex.join(["robotrial", "view", *map(str, folders)])


def as_arguments(name: str, value: object) -> list[str]:
    """The words of a command line that give an option this value."""
    if value is True:
        return [flag(name)]
    if value is False:
        return [flag(f"no_{name}")]

    text = str(value)
    if isinstance(value, tuple | list):
        text = ",".join(map(str, value))
    if text.startswith("-"):  # As a word of its own, it would be taken for a flag.
        return [f"{flag(name)}={text}"]
    return [flag(name), text]
