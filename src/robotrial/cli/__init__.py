"""The command line: one thin module per command, imported only when that command is run."""

import errno
import logging
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from robotrial.cli.streams import protect_streams
from robotrial.helpers.errors import InputError, RobotrialError, unknown
from robotrial.version import __version__

COMMANDS = {
    "demo": "Evaluate a small served policy that sees through the cameras.",
    "run": "Evaluate a policy.",
    "resume": "Finish a run or a stress test that was stopped.",
    "compare": "Say whether one run is really better than another.",
    "table": "Give policies by suite or task, in Markdown, LaTeX or CSV.",
    "sweep": "Run several checkpoints under one protocol, and compare them.",
    "stress": "Find the variations that break a policy, and how much of each it takes.",
    "diagnose": "Find the moment at which each failure was lost, and the level to blame.",
    "capture": "Keep the states of a run's failed trials as an episode set.",
    "recover": "Write the oracle's demonstrations from such states as a dataset.",
    "report": "Write a run's report.html again, or log the run to W&B.",
    "view": "Serve the pages of a run, and draw any trial's video on demand.",
    "verify": "Check that the simulator rebuilds a dataset's scenes as they were recorded.",
    "generate": "Write the oracle's demonstrations as a LeRobot dataset.",
    "merge": "Join datasets, such as recoveries and the first demonstrations, into one.",
    "render": "Draw camera videos from the recorded states of a run or a dataset.",
    "export": "Copy a dataset into LeRobot v2.1, which openpi and GR00T read.",
    "collect": "Keep the starts of a policy's episodes as a replay set.",
    "slice": "Copy the episodes of some objects to a new replay set.",
    "serve": "Serve a policy over a WebSocket.",
    "check-policy": "Find in a minute what would spoil a long run of a policy.",
    "check-world": "Check that a world's resets repeat and its slots do not leak.",
    "tasks": "List the benchmarks, and say which are installed.",
    "doctor": "Say what works on this machine.",
}
_FILE_SYSTEM_REFUSALS = (errno.EACCES, errno.EROFS, errno.ENOSPC, errno.EDQUOT)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status.

    That is 0 if every trial was scored, 1 if not, 2 for bad input, and 3 for a regression.
    """
    protect_streams()
    if argv is None:
        argv = sys.argv[1:]
    try:
        return _dispatch(*argv)
    except OSError as error:
        if error.errno not in _FILE_SYSTEM_REFUSALS:
            raise
        subject = f"use {error.filename}" if error.filename else "write"
        print(f"Error: Cannot {subject} ({error.strerror}). Check the permissions and the free space.", file=sys.stderr)
        return 1


def command_module(command: str) -> ModuleType:
    """The module of a command, which has its `Arguments` and its `main`."""
    module_name = command.replace("-", "_")
    return import_module(f"robotrial.cli.{module_name}")


def _dispatch(command: str = "", *arguments: str) -> int:
    if command == "--version":
        print(f"robotrial {__version__}")
        return 0
    if command in ("-h", "--help"):
        print(_usage())
        return 0
    if not command:
        print(_usage())
        return InputError.exit_status

    _show_log()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        if command not in COMMANDS:
            raise unknown("command", command, COMMANDS)
        return command_module(command).main(list(arguments))
    except RobotrialError as error:
        print(f"Error: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 1


def _usage() -> str:
    commands = "\n".join(f"  {name:<14}{summary}" for name, summary in COMMANDS.items())
    return (
        "usage: robotrial COMMAND [OPTIONS]\n\nEvaluate robot policies in closed-loop simulation.\n\n"
        f"{commands}\n\nrobotrial COMMAND --help lists a command's options."
    )


class _Printer(logging.Handler):
    """Prints the log to the standard error. It looks that up each time, as the progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


def _show_log() -> None:
    logger = logging.getLogger("robotrial")
    logger.handlers = [_Printer()]
    logger.propagate = False
    logger.setLevel(logging.INFO)
