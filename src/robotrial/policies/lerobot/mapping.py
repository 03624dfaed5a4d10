"""Matching the inputs of a lerobot checkpoint with the features that a world has. What is in doubt is asked for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

from robotrial.core.features import IMAGE, IMAGES_PREFIX, Feature
from robotrial.helpers.errors import InputError, unknown

PROMPT = "task"
"""LeRobot's key for the prompt."""
NOTHING = "none"
"""The source, in `--feature-map`, of an input that is to be left out."""

_WRIST = re.compile("wrist|hand|gripper")
_SCENE = re.compile("front|top|agent|base|main|primary|scene|exterior|head|side|third|static|corner")


@dataclass(frozen=True)
class Input:
    """One input of a checkpoint, as its metadata describes it."""

    name: str
    shape: list[int]
    """(3, height, width) for an image."""
    is_image: bool = False
    is_optional: bool = False
    """Whether the model goes on without it. It is then given only under its own name."""
    takes_any_size: bool = False
    """Whether it is an image that the model resizes, and whose shape may not be that of the training data."""
    dataset_name: str | None = None
    """Its name in the training data, if that was another."""
    low: list[float] | None = None
    """The least value of each column in the training data, if that is known."""
    high: list[float] | None = None

    @property
    def size(self) -> int:
        """How many numbers it has."""
        return prod(self.shape)

    @property
    def names(self) -> list[str]:
        """Its name in the training data, and its own."""
        return [name for name in (self.dataset_name, self.name) if name is not None]


Sources = dict[str, tuple[str, ...]]
"""By the name of each input: the world's features that it is joined from. None, if it is left out."""


def match(
    inputs: Sequence[Input], features: Mapping[str, Feature], parts: Mapping[str, Feature], flags: Sequence[str]
) -> Sources:
    """Find the sources of a checkpoint's inputs.

    Args:
        inputs: What the checkpoint takes.
        features: What the world has under LeRobot's names. These are matched by themselves.
        parts: The other arrays of the world's observation. Only a flag takes one.
        flags: The entries of `--feature-map`.

    Raises:
        InputError: If an input has no source, or more than one that it could have. The error shows the flag.
    """
    offered = {**parts, **features}
    sources = _read_flags(flags, inputs, offered)
    for described in inputs:
        if described.name not in sources:
            sources |= _match_by_name(described, features)

    for is_image in (True, False):
        taken = {name for names in sources.values() for name in names}
        free = {name: feature for name, feature in features.items() if name not in taken}
        free = {name: feature for name, feature in free.items() if feature.is_image == is_image}
        unmatched = [described for described in inputs if described.name not in sources]
        unmatched = [described for described in unmatched if described.is_image == is_image]
        if is_image:
            sources |= _match_cameras(unmatched, free)
        elif len(unmatched) == len(free) == 1 and _fits(unmatched[0], list(free.values())):
            sources[unmatched[0].name] = tuple(free)

    unmatched = [described for described in inputs if described.name not in sources]
    if unmatched:
        raise _ask_for(unmatched, offered, sources, flags)
    return {described.name: sources[described.name] for described in inputs}


def _match_by_name(described: Input, features: Mapping[str, Feature]) -> Sources:
    """The feature with an input's whole name, or else with its last word. Empty if there is none."""
    fitting = {name: feature for name, feature in features.items() if _fits(described, [feature])}
    for name in described.names:
        if name in fitting:
            return {described.name: (name,)}
    if described.is_optional:
        return {described.name: ()}

    for word in map(_last_word, described.names):
        namesakes = [name for name, feature in fitting.items() if word in _words_of(name, feature)]
        if len(namesakes) == 1:
            return {described.name: tuple(namesakes)}
    return {}


def _match_cameras(unmatched: list[Input], free: Mapping[str, Feature]) -> Sources:
    """Pair cameras by where they are mounted, and then a last one of each side, if their names allow it."""
    wanted = {described.name: _mount(described.names) for described in unmatched}
    offered = {name: _mount([name, *feature.aliases]) for name, feature in free.items()}

    sources: Sources = {}
    for mount in (_WRIST, _SCENE):
        wanted_there = [name for name in wanted if wanted[name] is mount]
        offered_there = [name for name in offered if offered[name] is mount]
        if len(wanted_there) == len(offered_there) == 1:
            sources[wanted_there[0]] = (offered_there[0],)
            del wanted[wanted_there[0]]
            del offered[offered_there[0]]

    if len(wanted) == len(offered) == 1:
        mounts = {*wanted.values(), *offered.values()}
        if mounts != {_WRIST, _SCENE}:
            sources[next(iter(wanted))] = tuple(offered)
    return sources


def _mount(names: Sequence[str]) -> re.Pattern[str] | None:
    """`_WRIST` or `_SCENE`, if a camera's names say where it is."""
    words = " ".join(map(_last_word, names))
    if _WRIST.search(words):
        return _WRIST
    if _SCENE.search(words) or IMAGE in names:
        return _SCENE
    return None


def _last_word(name: str) -> str:
    return re.split("[.:]", name)[-1].lower()


def _words_of(name: str, feature: Feature) -> set[str]:
    return {_last_word(word) for word in (name, *feature.aliases)}


def _fits(described: Input, features: Sequence[Feature]) -> bool:
    """Whether these features, side by side, can be this input."""
    if described.is_image:
        return len(features) == 1 and features[0].is_image and described.shape[0] == features[0].values.shape[-1]
    if any(feature.is_image for feature in features):
        return False
    size = sum(feature.values[0].size for feature in features)
    excess = size - described.size
    object_size = features[-1].object_size
    if excess > 0 and object_size is not None:
        return excess % object_size == 0
    return excess == 0


def _read_flags(flags: Sequence[str], inputs: Sequence[Input], offered: Mapping[str, Feature]) -> Sources:
    inputs_by_name = {described.name: described for described in inputs}
    input_words = {name: {_last_word(name)} for name in inputs_by_name}
    offered_words = {name: _words_of(name, feature) for name, feature in offered.items()}

    sources: Sources = {}
    for entry in flags:
        left, equals, right = entry.partition("=")
        if not equals:
            raise InputError(f"--feature-map has {entry!r}. Write INPUT=SOURCE, as in {IMAGES_PREFIX}top=front_camera.")
        described = inputs_by_name[_look_up("input of the checkpoint", left, input_words)]
        if described.name in sources:
            raise InputError(f"--feature-map names {described.name} twice. Keep one.")
        if right.lower() == NOTHING:
            sources[described.name] = ()
            continue

        names = tuple(_look_up("feature of the world", word, offered_words) for word in right.split("+"))
        if not _fits(described, [offered[name] for name in names]):
            given = " and ".join(_shown_feature(name, offered[name]) for name in names)
            raise InputError(f"--feature-map makes {_shown_input(described)} of {given}. Name what has its shape.")
        sources[described.name] = names
    return sources


def _look_up(kind: str, text: str, words_by_name: Mapping[str, set[str]]) -> str:
    """The name that a text is, or that it alone is a word of."""
    if text in words_by_name:
        return text
    names = [name for name, words in words_by_name.items() if text.lower() in words or text.lower() == name.lower()]
    if len(names) != 1:
        raise unknown(kind, text, names or words_by_name)
    return names[0]


def _ask_for(
    unmatched: list[Input], offered: Mapping[str, Feature], sources: Sources, flags: Sequence[str]
) -> InputError:
    """The error that lists what the world has, and shows a flag that would settle the open inputs."""
    taken = {name for names in sources.values() for name in names}
    entries = list(flags)
    for described in unmatched:
        candidates = [name for name, feature in offered.items() if name not in taken and _fits(described, [feature])]
        example = candidates[0] if candidates else "SOURCE"
        taken.add(example)
        entries.append(f"{described.name}={example}")

    kinds = {described.is_image for described in unmatched}
    choices = [_shown_feature(name, feature) for name, feature in offered.items() if feature.is_image in kinds]
    advice = f"Write {NOTHING} for a camera that the model can do without."
    if False in kinds:
        advice = "A+B joins two, and --obs-mode rgb+state shows the objects too."
    return InputError(
        f"It is not clear where the checkpoint's {' and '.join(map(_shown_input, unmatched))} should come from. "
        f"The world has {', '.join(choices) or 'no camera'}. If the checkpoint is for this world, say which is which, "
        f"as in: --feature-map {','.join(entries)}  {advice}"
    )


def _shown_input(described: Input) -> str:
    if described.is_image:
        return f"{described.name} (a camera)"
    return f"{described.name} ({described.size} values)"


def _shown_feature(name: str, feature: Feature) -> str:
    if feature.is_image:
        return f"{name} ({feature.source})"
    return f"{name} ({feature.values[0].size} values)"
