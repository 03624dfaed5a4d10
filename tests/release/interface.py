"""Describes the commands and the Python names of the robotrial that is installed."""

import ast
import inspect
import pkgutil
import re
import sys
from dataclasses import fields, is_dataclass

from support.commands import call

IMPLEMENTED_OR_BUILT = [
    "robotrial:ActionSpace",
    "robotrial:BaseObsTransform",
    "robotrial:BasePolicy",
    "robotrial:Columns",
    "robotrial:Command",
    "robotrial:Episode",
    "robotrial:EpisodeSource",
    "robotrial:Evaluation",
    "robotrial:HighLevel",
    "robotrial:InputError",
    "robotrial:LowLevel",
    "robotrial:PolicyServer",
    "robotrial:RobotrialError",
    "robotrial:RunConfig",
    "robotrial:Task",
    "robotrial:World",
    "robotrial.policies.actor:Actor",
    "robotrial.policies.actor:Chunk",
    "robotrial.policies.actor:Turn",
    "robotrial.policies.vlm:VisionLanguageModel",
    "robotrial.worlds.base:Joints",
    "robotrial.worlds.base:Sensors",
    "robotrial.worlds.base:WorldOptions",
]
"""Classes that users call or derive from. Their constructors and their abstract methods are pinned too."""

RETURNED = [
    "robotrial:Comparison",
    "robotrial:RunResult",
    "robotrial.comparison.model:Effect",
    "robotrial.comparison.model:Flip",
    "robotrial.comparison.model:Needed",
    "robotrial.comparison.model:Pair",
    "robotrial.comparison.model:Row",
    "robotrial.comparison.model:Run",
    "robotrial.comparison.sweep:SweepResult",
    "robotrial.conformance.api:Conformance",
    "robotrial.diagnosis.blame:Attempt",
    "robotrial.diagnosis.blame:Case",
    "robotrial.diagnosis.blame:Diagnosis",
    "robotrial.episodes.blocks.setup:Camera",
    "robotrial.recording.generating:Demonstrations",
    "robotrial.recording.rendering:Rendered",
    "robotrial.recovery.capturing:Capture",
    "robotrial.recovery.recovering:Recovery",
    "robotrial.results.statistics:Rate",
    "robotrial.results.store:Header",
    "robotrial.results.store:Rollout",
]
"""Classes whose objects users only get from robotrial. Their attributes and methods are pinned."""

FUNCTIONS = [
    "robotrial:capture",
    "robotrial:check_world",
    "robotrial:collect",
    "robotrial:compare",
    "robotrial:diagnose",
    "robotrial:generate",
    "robotrial:load",
    "robotrial:recover",
    "robotrial:render",
    "robotrial:resume",
    "robotrial:run",
    "robotrial:slice_set",
    "robotrial:sweep",
    "robotrial:verify",
    "robotrial.cli:main",
    "robotrial.episodes.blocks.setup:FRONT_CAMERA.project",
    "robotrial.episodes.blocks.setup:rotation",
    "robotrial.report:write_comparison",
    "robotrial.report:write_report",
    "robotrial.results.causes:failure_cause",
    "robotrial.results.store:RunStore.header",
    "robotrial.results.store:RunStore.outcomes",
    "robotrial.results.store:RunStore.records",
    "robotrial.results.store:RunStore.rollout",
    "robotrial.results.store:RunStore.rollouts",
    "robotrial.results.store:open_store",
    "robotrial.results.wandb_log:log_run",
    "robotrial.worlds:open_task",
    "robotrial.worlds.blocks.kinematics:hand_pose",
    "robotrial.worlds.robosuite.stages:pick_place",
]

CONSTANTS = [
    "robotrial:InputError.exit_status",
    "robotrial:RobotrialError.exit_status",
    "robotrial.episodes.blocks.setup:CONTROL_HZ",
    "robotrial.episodes.blocks.setup:FRONT_CAMERA.position",
    "robotrial.episodes.blocks.setup:HOME",
    "robotrial.episodes.blocks.setup:IMAGE_SIZE",
]

REQUIRED = "required"


def describe_names():
    """By name: a function's `parameters`, a class's `abstract` methods, a constant's `value`, or nothing more."""
    names = {name: {"parameters": parameters(pkgutil.resolve_name(name))} for name in FUNCTIONS}
    names |= {name: {"value": repr(pkgutil.resolve_name(name))} for name in CONSTANTS}
    for name in [*IMPLEMENTED_OR_BUILT, *RETURNED]:
        kind = pkgutil.resolve_name(name)
        names[name] = _describe_class(kind) if name in IMPLEMENTED_OR_BUILT else {}
        for member in members(kind):
            value = getattr(kind, member, None)
            names[f"{name}.{member}"] = {"parameters": parameters(value)} if inspect.isfunction(value) else {}
    return dict(sorted(names.items()))


def describe_modules(package):
    """The public names that each module in the folder `package` defines. Nothing is imported."""
    modules = {}
    for path in sorted(package.rglob("*.py")):
        parts = path.relative_to(package.parent).with_suffix("").parts
        module = ".".join(parts).removesuffix(".__init__")
        defined = {name for statement in ast.parse(path.read_text()).body for name in _defined_by(statement)}
        modules[module] = sorted(name for name in defined if not name.startswith("_") and name not in ("logger", "T"))
    del modules["robotrial.__main__"]
    return modules


def _defined_by(statement):
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        names = [node for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]
        return [name.id for name in names if isinstance(name.ctx, ast.Store)]
    return []


def _describe_class(kind):
    description = {"abstract": abstract_methods(kind)}
    if inspect.isfunction(kind.__init__):
        description["parameters"] = parameters(kind)
    return description


def abstract_methods(kind):
    return sorted(getattr(kind, "__abstractmethods__", ()))


def members(kind):
    """The public attributes, fields and methods of a class, without those that it has from Python's own classes."""
    names = set()
    for ancestor in kind.__mro__:
        if ancestor.__module__.startswith("robotrial"):
            names.update(vars(ancestor), inspect.get_annotations(ancestor))
    return sorted(name for name in names if not name.startswith("_"))


def parameters(function):
    """The name, the kind and the default of each parameter."""
    factories = {}
    if is_dataclass(function):
        factories = {field.name: field.default_factory for field in fields(function)}
    described = []
    for name, parameter in inspect.signature(function).parameters.items():
        default = repr(parameter.default)
        if parameter.default is parameter.empty:
            default = REQUIRED
        elif default == "<factory>":
            default = repr(factories[name]())
        elif inspect.isfunction(parameter.default):
            default = "a function"
        described.append([name, parameter.kind.name.lower(), default])
    return described


def list_commands():
    return re.findall(r"^  ([a-z-]+)  ", call("--help").out, re.MULTILINE)


def describe_flags(command):
    """Each flag in a command's help, with its `choices` and its `default` where the help states them."""
    ended = call(f"{command} --help")
    assert ended.status == 0, ended.err
    flags = {}
    for entry in re.split(r"^ {1,2}(?=\S)", ended.out, flags=re.MULTILINE):
        text = " ".join(entry.split())
        spellings = re.match(r"--\w[\w-]*(, --[\w-]+)?", text)
        if spellings:
            flags |= dict.fromkeys(spellings[0].split(", "), _describe_flag(text[spellings.end() :]))
    return flags


def _describe_flag(help_text):
    description = {}
    choices = re.match(r" \{(.*?)\}", help_text)
    if choices:
        description["choices"] = dict.fromkeys(choices[1].split(","))
    default = re.search(r"\((?:default: ?(.*)|(required))\)$", help_text)
    if default and sys.executable not in help_text:
        description["default"] = default[2] or default[1]
    return description
