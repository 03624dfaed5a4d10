"""The errors that robotrial explains to its user in place of a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class RobotrialError(Exception):
    """An expected failure. Its message names the cause and the mend."""

    exit_status = 1


class InputError(RobotrialError):
    """The command line, or a file or object that the user gave, is wrong."""

    exit_status = 2


class PolicyCallError(RobotrialError):
    """One call to the policy raised, timed out or got an unreadable reply. Its trials are run again."""


class MergedCallError(PolicyCallError):
    """A server's call to the policy failed for the requests of several clients at once. Any of them may be to blame."""


class PolicyUnavailableError(RobotrialError):
    """The policy server cannot be reached. The run stops, and can be resumed."""


class TrialsGivenUpError(RobotrialError):
    """One trial after the other was given up. The run stops, and can be resumed."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the `known` ones."""
    choices = list(known)
    close = get_close_matches(name, choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    listed = ", ".join(choices) or "none"
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {listed}.")


def describe(error: BaseException) -> str:
    """One line for any exception: its message, after its type unless it is one of robotrial's own."""
    if isinstance(error, RobotrialError):
        return str(error)
    return f"{type(error).__name__}: {error}"
