"""The flags of the commands that take a run's options, built from the options' own declarations."""

import argparse
import itertools
import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import tyro

from robotrial.cli.config_file import read_config, read_options
from robotrial.cli.docstrings import field_docstrings
from robotrial.cli.parsing import parse
from robotrial.cli.toyblocks_flags import refuse_toyblocks_flags, warn_of_kept_oracle
from robotrial.config.options import Option, Options, Topic
from robotrial.core.simulator import simulators
from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError
from robotrial.runner.config import RunConfig

logger = logging.getLogger(__name__)

Arguments = TypeVar("Arguments")
Config = TypeVar("Config", bound=RunConfig)

_HELP_FLAGS = {"-h", "--help"}
_GROUP = "group_{number}"


def parse_run(command: str, kind: type[Arguments], words: Sequence[str], base: Config) -> tuple[Arguments, Config]:
    """A command's own arguments, and the run's options: `base`, under the file of `--config`, under the flags."""
    base = configured(words, base)
    declared = dict(base.declared())
    task = _peek(words).task or base.task
    try:
        if _HELP_FLAGS.intersection(words):
            declared = _options_for_help(task) | declared
        elif task and _has_other_flags(words, kind, base):
            declared |= base.for_task(task).declared()
    finally:  # A task of ToyBlocks is unknown here, and its user learns more from the advice on the other flags.
        refuse_toyblocks_flags(_flags_in(words), taken=declared.keys() | _names_of(kind))
    warn_of_kept_oracle(dict(_flags_in(words)))

    parsed = parse(command, _flags_class(kind, declared.values(), base), words)
    config = base.updated(_values_of(parsed, declared))
    return _own_arguments(parsed, kind), config.overriding(_named_options(words))


def parse_with_options(
    command: str, kind: type[Arguments], words: Sequence[str], names: Iterable[str]
) -> tuple[Arguments, dict[str, Any]]:
    """A command's own arguments, and the values of those few options of a run that it also takes.

    A command that takes `--task` also takes the options which that task declares.
    """
    declared = RunConfig.declared()
    options = [declared[name] for name in names]
    task = _peek(words).task
    if task and declared["task"] in options and _has_other_flags(words, kind, RunConfig()):
        with_own = RunConfig.for_task(task).declared()
        options += [option for name, option in with_own.items() if name not in declared]

    taken = {option.name for option in options} | _names_of(kind)
    refuse_toyblocks_flags(_flags_in(words), taken)

    options_class = _group_class(options, RunConfig(), "")
    parsed = parse(command, _joined(kind, options_class), words)
    return _own_arguments(parsed, kind), {option.name: getattr(parsed, option.name) for option in options}


def parse_own_flags(command: str, kind: type[Arguments], words: Sequence[str]) -> Arguments:
    """A command's own arguments alone, for a command that learns its run's options from them."""
    flags_class = _flags_class(kind, RunConfig.declared().values(), RunConfig())
    return parse(command, flags_class, words, warn=False, allow_unknown=True)


def configured(arguments: Sequence[str], base: Config) -> Config:
    """`base` under the file that `--config` names, if any."""
    early = _peek(arguments)
    if early.config is None:
        return base
    return read_config(early.config, base, early.task)


def _named_options(words: Sequence[str]) -> list[str]:
    """The names of the options that the flags and the file of `--config` give a value."""
    names = [name.removeprefix("no_") for name, _ in _flags_in(words)]
    file = _peek(words).config
    if file is not None:
        names += read_options(file)
    return names


def _flags_in(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the name of each flag, as that of an option, with the word that would be its value."""
    for word, next_word in itertools.pairwise([*words, ""]):
        spelling, equals, inline_value = word.partition("=")
        if spelling.startswith("--"):
            yield spelling.removeprefix("--").replace("-", "_"), inline_value if equals else next_word


def _names_of(kind: Any) -> set[str]:
    """The names of a command's own arguments."""
    return {argument.name for argument in fields(kind)}


def _peek(words: Sequence[str]) -> argparse.Namespace:
    """The values of `--task` and `--config`, which decide what the other flags are and mean."""
    parser = argparse.ArgumentParser(prog="robotrial", add_help=False, allow_abbrev=False)
    parser.add_argument("--task", nargs="?")
    parser.add_argument("--config", type=Path)
    known, _ = parser.parse_known_args(words)
    return known


def _has_other_flags(words: Sequence[str], kind: Any, base: Options) -> bool:
    """Whether any flag may be one of a user's task. Only then is the task imported here."""
    known = base.declared().keys() | _names_of(kind)
    is_known = [name in known or name.removeprefix("no_") in known for name, _ in _flags_in(words)]
    return bool(_HELP_FLAGS.intersection(words)) or not all(is_known)


def _options_for_help(named_task: str | None) -> dict[str, Option]:
    """The options of the worlds and tasks that other packages have registered, and those of a named task."""
    declared: dict[str, Option] = {}
    for simulator in simulators():
        if not simulator.is_built_in:
            declared |= simulator.options.declared()
    tasks = list(plugins.registered("task"))
    if named_task:
        tasks.append(named_task)
    for task in tasks:
        try:
            declared |= RunConfig.for_task(task).declared()
        except InputError as error:
            logger.warning("The options of a task are left out. %s", error)
    return declared


def _flags_class(kind: type, declared: Collection[Option], base: Options) -> Any:
    """A dataclass for the parser: the main options, then the command's own, then a group for each topic."""
    main = [option for option in declared if option.traits.main]
    others = [option for option in declared if not option.traits.main]

    groups = []
    for number, (topic, options) in enumerate(by_topic(others).items()):
        group_class = _group_class(options, base, _describe_topic(options[0]))
        hint = Annotated[group_class, tyro.conf.arg(name=str(topic))]  # type: ignore[valid-type]
        groups.append((_GROUP.format(number=number), hint))

    main.sort(key=lambda option: (not option.traits.source, _topic_order(option.topic), option.name))
    return _joined(kind, _group_class(main, base, ""), groups)


def _joined(kind: type, options_class: type, groups: Iterable[tuple[str, Any]] = ()) -> Any:
    """A dataclass with the fields of `options_class`, then those of `kind`, and then the `groups`."""
    return _make_class(groups, kind.__doc__ or "", bases=(kind, options_class))


def _make_class(flags: Iterable[Any], description: str, bases: tuple[type, ...] = ()) -> type:
    """A dataclass that only the parser uses. It gets no methods that it does not need, as each takes time to make."""
    namespace = {"__doc__": description}
    kind = make_dataclass(
        "Flags", flags, bases=bases, namespace=namespace, frozen=True, kw_only=True, repr=False, eq=False
    )
    kind.__module__ = "builtins"  # The parser would search any other module's source for the class.
    return kind


def _own_arguments(parsed: Any, kind: Any) -> Any:
    return kind(**{argument.name: getattr(parsed, argument.name) for argument in fields(kind)})


def by_topic(options: Iterable[Option]) -> dict[str, list[Option]]:
    """The options under each heading, in the order of `--help`."""
    groups: dict[str, list[Option]] = defaultdict(list)
    for option in sorted(options, key=lambda option: _topic_order(option.topic)):
        groups[option.topic].append(option)
    return groups


def _topic_order(topic: str) -> tuple[int, str]:
    """The key that sorts the common topics first, and then the worlds by name."""
    common = list(Topic)
    if topic in common:
        return common.index(Topic(topic)), ""
    return len(common), topic.lower()


def _describe_topic(option: Option) -> str:
    """The text under an option's heading. A world has the first line of the docstring of its options there."""
    if not option.is_of_a_world:
        return " "  # For an empty text, the parser would make one up.
    docstring = option.owner.__doc__ or " "
    return docstring.splitlines()[0]


def _group_class(options: Sequence[Option], base: Options, description: str) -> type:
    flags = []
    for option in options:
        help_text = field_docstrings(option.owner).get(option.name, "")
        hint = Annotated[option.type, tyro.conf.arg(help=help_text)]  # type: ignore[name-defined]
        flags.append((option.name, hint, getattr(base, option.name, option.default)))
    return _make_class(flags, description)


def _values_of(parsed: Any, declared: dict[str, Option]) -> dict[str, Any]:
    """The parsed value of each option, from whichever group holds it."""
    values = dict(vars(parsed))
    for number in itertools.count():
        group = values.get(_GROUP.format(number=number))
        if group is None:
            break
        values |= vars(group)
    return {name: values[name] for name in declared}
