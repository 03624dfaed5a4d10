"""A release's Python names, commands, flags, TOML keys and exit statuses still work. More may be added."""

import inspect
import pkgutil
from pathlib import Path

import pytest
from release import cases, interface
from release.observing import as_flags, as_toml, printed_json
from release.pinned import key_paths, losses
from support.commands import call

POSITIONAL = ("positional_only", "positional_or_keyword")
VARIABLE = ("var_positional", "var_keyword")
CHANGED_FOR_SPEED = {"/diagnose/--videos/default was 'sample' and is 'none'"}
"""The upgrade notes name these defaults. They change no result."""


def broken_calls(old, new):
    """How a call that fitted the `old` parameters can fail or change under the `new` ones."""
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    kinds_now = [kind for _, kind, _ in new]
    for place, (name, kind, default) in enumerate(old):
        if kind in VARIABLE:
            if kind not in kinds_now:
                yield f"no longer takes {name}"
            continue
        if name not in now:
            yield f"no longer takes {name}"
            continue
        new_place, new_kind, new_default = now[name]
        if new_kind not in (kind, "positional_or_keyword") or (kind in POSITIONAL and new_place != place):
            yield f"takes {name} in another place"
        if default not in (interface.REQUIRED, new_default):
            yield f"has the default {new_default} for {name}, which was {default}"
    old_names = [name for name, _, _ in old]
    for name, kind, default in new:
        if name not in old_names and kind not in VARIABLE and default == interface.REQUIRED:
            yield f"now needs {name}"


def broken_uses(name, pinned):
    try:
        value = pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        if not is_field(name):
            yield "is gone"
        return
    if "parameters" in pinned:
        yield from broken_calls(pinned["parameters"], interface.parameters(value))
    if "value" in pinned and repr(value) != pinned["value"]:
        yield f"was {pinned['value']} and is {value!r}"
    if "abstract" in pinned:
        for method in set(interface.abstract_methods(value)) - set(pinned["abstract"]):
            yield f"now needs its subclasses to have {method}"


def is_field(name):
    """A field without a default is no attribute of its class."""
    owner, _, member = name.rpartition(".")
    try:
        kind = pkgutil.resolve_name(owner)
    except (ImportError, AttributeError):
        return False
    return inspect.isclass(kind) and member in interface.members(kind)


def test_python_names_keep_their_signatures(release):
    names = release.table("names")
    assert [f"{name} {fault}" for name, pinned in names.items() for fault in broken_uses(name, pinned)] == []


@pytest.mark.parametrize(
    ("changed", "is_broken"),
    [
        (lambda a, b=1, *, c=2: None, False),
        (lambda a=0, b=1, c=2, d=3, **more: None, False),
        (lambda a, b=1: None, True),
        (lambda a, b=5, *, c=2: None, True),
        (lambda a, d=3, b=1, *, c=2: None, True),
        (lambda a, *, b=1, c=2: None, True),
        (lambda a, b=1, *, c=2, d: None, True),
    ],
)
def test_a_signature_may_only_grow(changed, is_broken):
    released = interface.parameters(lambda a, b=1, *, c=2: None)
    assert any(broken_calls(released, interface.parameters(changed))) == is_broken


def test_commands_keep_their_flags_choices_and_defaults(release):
    pinned = release.table("flags")
    assert set(pinned) <= set(interface.list_commands())
    offered = {command: interface.describe_flags(command) for command in pinned}
    assert set(losses(pinned, offered)) <= CHANGED_FOR_SPEED


@pytest.mark.parametrize("spelled", [as_toml, as_flags])
@pytest.mark.parametrize("name", cases.OPTION_SETS)
def test_options_give_the_same_plan(release, name, spelled):
    pinned = release.table("plans")[name]
    plan = printed_json(f"run {spelled(cases.OPTION_SETS[name])} --dry-run")
    assert losses(pinned, plan, unpinned=["notes", "protocol_sha256", "version", "workers", "envs_per_worker"]) == []


def test_every_option_is_tried_as_a_toml_key(release):
    tried = set(cases.REPLAY_OPTIONS).union(*cases.OPTION_SETS.values())
    assert key_paths(release.table("plans")["smoke"]["config"]) <= {f"/{name}" for name in tried}


def test_entry_points_give_short_names(monkeypatch):
    entry_points = {
        "robotrial.tasks": f"puck = {cases.WORLD}:Puck",
        "robotrial.policies": f"damper = {cases.WORLD}:Damper",
        "robotrial.transforms": f"joined = {cases.WORLD}:JoinedState",
        "robotrial.metrics": f"speed = {cases.WORLD}:speed",
    }
    package = Path("site/rink-1.0.dist-info")
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: rink\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("".join(f"[{group}]\n{line}\n" for group, line in entry_points.items()))
    monkeypatch.syspath_prepend(package.parent.absolute())
    plan = printed_json("run --task puck --policy damper --obs-transform joined --metric speed --dry-run")
    assert plan["protocol"]["world"]["name"] == "puck"


def test_commands_keep_their_exit_statuses(release):
    pinned = release.table("statuses")
    assert set(pinned.values()) == {0, 1, 2, 3}
    assert {line: call(line).status for line in pinned} == pinned
