"""Writes reference/flags.md from the declarations of the options and the commands. Run it as: ./dev docs"""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Any, get_type_hints
from unittest import mock

from robotrial.cli import COMMANDS, command_module
from robotrial.cli.docstrings import field_docstrings
from robotrial.cli.run_flags import by_topic
from robotrial.config.conversion import choices_of
from robotrial.config.options import Option
from robotrial.config.text import flag
from robotrial.runner.config import RunConfig

PAGE = Path(__file__).parent / "reference/flags.md"
_INTRODUCTION = """\
# Flags

<!-- Generated from the code by ./dev docs. Change the docstrings there, not this page. -->

`robotrial COMMAND --help` prints the same texts.

## The options of a run

Each is a flag, a key of the TOML file that `--config` names (`num-episodes = 20`), and a keyword of `robotrial.run`
(`num_episodes=20`). A switch is turned off with `--no-`, as in `--no-save-lerobot`. The role says how an option bears
on a score:

| Role | Meaning |
|---|---|
| episodes | It chooses the episodes. The protocol holds their content |
| rules | It changes the world or its scoring. The protocol holds its value |
| policy | It changes the policy, what the policy sees, or how it is played |
| machinery | It cannot change a score |
"""


def page() -> str:
    """The whole page."""
    lines = [_INTRODUCTION]
    for topic, options in by_topic(RunConfig.declared().values()).items():
        lines += [f"### {topic[0].upper()}{topic[1:]} options", ""]
        lines += ["| Flag | Default | Role | Meaning |", "|---|---|---|---|"]
        lines += [*map(_option_row, options), ""]
    lines += ["## Commands", ""]
    for command in COMMANDS:
        lines += _command_section(command)
    return "\n".join(lines)


def _option_row(option: Option) -> str:
    meaning = field_docstrings(option.owner)[option.name] + _choices(option.type)
    if option.traits.between:
        low, high = option.traits.between
        meaning += f" From {low:,} to {high:,}."
    return _row(f"`{flag(option.name)}`", _default(option.default), option.role, meaning)


def _command_section(command: str) -> Iterator[str]:
    flags_class = _flags_class(command)
    arguments_class = next(kind for kind in flags_class.__mro__ if kind.__name__.endswith("Arguments"))
    yield from [f"### robotrial {command}", ""]
    yield from [COMMANDS[command], ""]

    own = {argument.name for argument in fields(arguments_class)}
    shared = [name for name in _names_in(flags_class) if name not in own]
    if len(shared) == len(RunConfig.declared()):
        yield from ["It takes all [options of a run](#the-options-of-a-run).", ""]
    elif shared:
        listed = ", ".join(f"`{flag(name)}`" for name in shared)
        yield from [f"It takes these [options of a run](#the-options-of-a-run): {listed}.", ""]

    if own:
        yield from ["| Argument | Default | Meaning |", "|---|---|---|"]
        yield from _argument_rows(arguments_class)
        yield ""


def _argument_rows(arguments_class: Any) -> Iterator[str]:
    hints = get_type_hints(arguments_class, include_extras=True)
    docstrings = field_docstrings(arguments_class)
    for argument in fields(arguments_class):
        hint = hints[argument.name]
        is_positional = "Positional" in str(hint)
        name = argument.name.upper() if is_positional else flag(argument.name)
        is_required = argument.default is MISSING and argument.default_factory is MISSING
        default = "required" if is_required else _default(argument.default)
        yield _row(f"`{name}`", default, docstrings[argument.name] + _choices(hint))


def _flags_class(command: str) -> Any:
    """The dataclass that a command hands to the parser."""
    with mock.patch("tyro.cli", side_effect=SystemExit) as parser, suppress(SystemExit):
        command_module(command).main([])
    return parser.call_args.args[0]


def _names_in(flags_class: Any) -> Iterator[str]:
    for name, hint in get_type_hints(flags_class).items():
        if is_dataclass(hint):
            yield from _names_in(hint)
        else:
            yield name


def _choices(hint: Any) -> str:
    listed = ", ".join(f"`{choice}`" for choice in choices_of(hint))
    return f" One of {listed}." if listed else ""


def _default(value: Any) -> str:
    if value is MISSING or value in (None, (), ""):
        return ""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, tuple):
        value = ",".join(map(str, value))
    return f"`{value}`"


def _row(*cells: str) -> str:
    one_line = [" ".join(inspect.cleandoc(cell).split()) for cell in cells]
    escaped = [cell.replace("|", "\\|").replace("<", "\\<") for cell in one_line]
    return f"| {' | '.join(escaped)} |"


if __name__ == "__main__":
    PAGE.write_text(page())
