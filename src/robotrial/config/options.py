"""Declaring options. Each is a field of a dataclass, and so a flag, a TOML key and a Python keyword at once."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields, replace
from enum import StrEnum
from functools import cache, partial
from inspect import get_annotations
from typing import Any, ClassVar, Self, get_type_hints

from robotrial.config import conversion
from robotrial.config.text import flag
from robotrial.helpers.errors import InputError, unknown


class Role(StrEnum):
    """How an option bears on a score. It decides what a resume may change, and what a comparison warns of."""

    EPISODES = "episodes"
    """It chooses the episodes. The protocol holds their content."""
    RULES = "rules"
    """It changes the world or its scoring. The protocol holds its value."""
    POLICY = "policy"
    """It changes the policy, or what the policy sees and how it is played."""
    MACHINERY = "machinery"
    """It cannot change a score."""


class Topic(StrEnum):
    """The headings of `--help` for the options that belong to no one world, in their order."""

    EPISODES = "episode"
    POLICY = "policy"
    SERVER = "server"
    TWO_LEVEL = "two-level"
    SCORING = "scoring"
    WORKERS = "worker"
    OUTPUT = "output"
    COMPARISON = "comparison"


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What an option says about itself besides its type and its default."""

    role: Role = Role.RULES
    between: tuple[float, float] | None = None
    """The least and the greatest value."""
    read: Callable[[Any], Any] | None = None
    """Turns what Python may pass, such as a class or a dict, into a value of the option's type."""
    topic: str | None = None
    """Its heading in `--help`. Unset: that of its class."""
    main: bool = False
    """Whether it is among the few options that `--help` opens with."""
    source: bool = False
    """Whether it names where the episodes come from."""
    free_on_resume: bool | None = None
    """Whether a resume may change it. Unset: only if it is machinery."""
    elsewhere: str | None = None
    """For a world's option: the error if it is given to another of robotrial's worlds. Unset: it gets a note there."""


@dataclass(frozen=True, kw_only=True)
class Option:
    """One declared option."""

    name: str
    type: Any
    default: Any
    owner: "type[Options]"
    """The class that declares it."""
    traits: Traits

    @property
    def role(self) -> Role:
        """How the option bears on a score."""
        return self.traits.role

    @property
    def topic(self) -> str:
        """The option's heading in `--help`."""
        return self.traits.topic or self.owner.topic

    @property
    def is_of_a_world(self) -> bool:
        """Whether a world or a user's task declares the option. Those have headings of their own."""
        return self.topic not in list(Topic)

    @property
    def is_free_on_resume(self) -> bool:
        """Whether a resume may give the option another value."""
        if self.traits.free_on_resume is None:
            return self.role is Role.MACHINERY
        return self.traits.free_on_resume

    def convert(self, value: Any) -> Any:
        """A value as the option's type. Raises `InputError` for one that does not fit or is out of range."""
        if self.traits.read is not None:
            value = self.traits.read(value)
        value = conversion.convert(self.name, value, self.type)
        if self.traits.between is not None and value is not None:
            low, high = self.traits.between
            if not low <= value <= high:
                raise InputError(f"{flag(self.name)} is {value}. It must lie between {low} and {high}.")
        return value


def option(default: Any, role: Role = Role.RULES, **traits: Any) -> Any:
    """Declare a field of an `Options` class. The keywords are those of `Traits`."""
    return field(default=default, metadata={Traits: Traits(role=role, **traits)})


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of options. The docstring under each field is its help.

    A field that is declared without `option` counts as a rule, so that the protocol holds its value.

    Example:
        @dataclass(frozen=True, kw_only=True)
        class RinkOptions(Options):
            topic = "rink"

            friction: float = option(0.1, Role.RULES, between=(0, 1))
            '''The share of its speed that the puck loses in a second.'''
    """

    topic: ClassVar[str] = "task"
    """The heading of this class's options in `--help`."""
    _declares_options: ClassVar[bool] = True
    """Whether the class's own fields are options, and its `check` is theirs."""

    def __new__(cls, *_: Any, **values: Any) -> Self:
        return super().__new__(cls.class_for(values))

    def __post_init__(self) -> None:
        for name, declared in self.declared().items():
            self._settle(name, declared.convert(getattr(self, name)))
        for group in _groups_of(type(self)):
            if "check" in vars(group):
                group.check(self)

    def check(self) -> None:
        """Raise `InputError` for values that do not go together. Every class's own check runs, without `super`."""

    @classmethod
    def declared(cls) -> Mapping[str, Option]:
        """The options of this class and its bases, by name."""
        return _declared(cls)  # type: ignore[arg-type]

    @classmethod
    def class_for(cls, values: Mapping[str, Any]) -> type[Self]:
        """The class that holds these values. A run's class adds the options of a user's task here."""
        return cls

    @classmethod
    def including(cls, *groups: "type[Options]") -> type[Self]:
        """A subclass that also has the options of these `groups`."""
        return _combined(cls, groups)  # type: ignore[arg-type]

    def values(self) -> dict[str, Any]:
        """The value of each option, by name."""
        return {name: getattr(self, name) for name in self.declared()}

    def is_given(self, name: str) -> bool:
        """Whether an option has another value than its default."""
        return bool(getattr(self, name) != self.declared()[name].default)

    def updated(self, options: Mapping[str, Any]) -> Self:
        """A copy with other values for these `options`. An unknown name is an `InputError`."""
        known = self.class_for({**self.values(), **options}).declared()
        for name in options:
            if name not in known:
                raise unknown("option", name, known)
        return replace(self, **options)

    def changes_from(self, old: "Options") -> dict[str, Any]:
        """The options that turn `old` into this one. One that `old` lacks counts as having its default there."""
        old_values = {name: declared.default for name, declared in self.declared().items()} | old.values()
        return {name: value for name, value in self.values().items() if value != old_values[name]}

    def to_json(self) -> dict[str, Any]:
        """The keywords that build these options again, from any working directory."""
        return conversion.to_json(self.values())

    def _settle(self, name: str, value: Any) -> None:
        """Set an option while the frozen instance is being built."""
        object.__setattr__(self, name, value)


@cache
def _declared(kind: type[Options]) -> dict[str, Option]:
    """An option is as the first class that has it declares it, also if a subclass gives it another default."""
    declared: dict[str, Option] = {}
    for group in _groups_of(kind):
        for name, own_field in _own_fields(group).items():
            if name not in declared:
                declared[name] = _option_of(own_field, group)
    return declared


def _groups_of(kind: type[Options]) -> list[type[Options]]:
    """The classes that declare the options of a class, the most basic first."""
    ancestors = [ancestor for ancestor in reversed(kind.__mro__) if issubclass(ancestor, Options)]
    return [ancestor for ancestor in ancestors if ancestor._declares_options]


def _own_fields(group: type[Options]) -> dict[str, Field[Any]]:
    own_names = get_annotations(group)
    return {candidate.name: candidate for candidate in fields(group) if candidate.name in own_names}


def _option_of(own_field: Field[Any], group: type[Options]) -> Option:
    name = own_field.name
    if own_field.default is MISSING:
        raise InputError(f"The option {name} of {group.__name__} has no default. Give it a constant one.")

    hint = own_field.type
    if isinstance(hint, str):  # Its module has `from __future__ import annotations`.
        hint = get_type_hints(group)[name]
    traits = own_field.metadata.get(Traits, Traits())
    return Option(name=name, type=hint, default=own_field.default, owner=group, traits=traits)


@cache
def _combined(base: Any, groups: tuple[type[Options], ...]) -> Any:
    candidates = list(dict.fromkeys([base, *groups]))
    parents = [group for group in candidates if not _is_base_of_another(group, candidates)]
    if parents == [base]:
        return base
    _check_declarations(parents)
    namespace = {"__doc__": base.__doc__, "__module__": base.__module__}
    if base is not Options:
        # The new class has no importable name, so a worker builds it again from the values.
        namespace["__reduce__"] = lambda self: (partial(base, **self.to_json()), ())
    return dataclass(frozen=True, kw_only=True)(type(base.__name__, tuple(parents), namespace))


def _is_base_of_another(group: type[Options], groups: list[type[Options]]) -> bool:
    return any(other is not group and issubclass(other, group) for other in groups)


def _check_declarations(groups: list[type[Options]]) -> None:
    """Refuse a group that is no dataclass, and two that declare one name."""
    owners: dict[str, type[Options]] = {}
    for group in groups:
        if "__dataclass_fields__" not in vars(group):
            raise InputError(f"{group.__name__} is no dataclass. Put @dataclass(frozen=True, kw_only=True) above it.")
        for name, declared in group.declared().items():
            first = owners.setdefault(name, declared.owner)
            if first is not declared.owner:
                raise InputError(
                    f"{declared.owner.__name__} declares {flag(name)}, and so does {first.__name__}. "
                    "Give the option another name."
                )
