"""Evaluate robot policies in closed-loop simulation.

The names below are imported on first use, so that the command line starts at once and a model's server
loads no simulator.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from robotrial.version import __version__ as __version__

if TYPE_CHECKING:
    from robotrial.collecting import collect as collect
    from robotrial.collecting import slice_set as slice_set
    from robotrial.comparison.api import compare as compare
    from robotrial.comparison.model import Comparison as Comparison
    from robotrial.comparison.sweep import sweep as sweep
    from robotrial.config import RunConfig as RunConfig
    from robotrial.conformance.api import check_world as check_world
    from robotrial.diagnosis.api import diagnose as diagnose
    from robotrial.episodes.base import Episode as Episode
    from robotrial.episodes.base import EpisodeSource as EpisodeSource
    from robotrial.errors import InputError as InputError
    from robotrial.errors import RobotrialError as RobotrialError
    from robotrial.policies.base import BasePolicy as BasePolicy
    from robotrial.policies.commands import Command as Command
    from robotrial.policies.server import PolicyServer as PolicyServer
    from robotrial.policies.transforms.base import BaseObsTransform as BaseObsTransform
    from robotrial.policies.two_level.levels import HighLevel as HighLevel
    from robotrial.policies.two_level.levels import LowLevel as LowLevel
    from robotrial.recording.columns import Columns as Columns
    from robotrial.recording.generating import generate as generate
    from robotrial.recording.rendering import render as render
    from robotrial.recovery.capturing import capture as capture
    from robotrial.recovery.recovering import recover as recover
    from robotrial.results.summary import RunResult as RunResult
    from robotrial.results.summary import load as load
    from robotrial.runner.api import resume as resume
    from robotrial.runner.api import run as run
    from robotrial.verifying import verify as verify
    from robotrial.worlds.base import ActionSpace as ActionSpace
    from robotrial.worlds.base import Evaluation as Evaluation
    from robotrial.worlds.base import InvalidAction as InvalidAction
    from robotrial.worlds.base import Task as Task
    from robotrial.worlds.base import World as World

_NAMES = {
    "collecting": ("collect", "slice_set"),
    "comparison.sweep": ("sweep",),
    "comparison.api": ("compare",),
    "comparison.model": ("Comparison",),
    "config": ("RunConfig",),
    "conformance.api": ("check_world",),
    "diagnosis.api": ("diagnose",),
    "episodes.base": ("Episode", "EpisodeSource"),
    "errors": ("InputError", "RobotrialError"),
    "policies.base": ("BasePolicy",),
    "policies.commands": ("Command",),
    "policies.two_level.levels": ("HighLevel", "LowLevel"),
    "policies.server": ("PolicyServer",),
    "policies.transforms.base": ("BaseObsTransform",),
    "recovery.capturing": ("capture",),
    "recording.columns": ("Columns",),
    "recording.generating": ("generate",),
    "recording.rendering": ("render",),
    "recovery.recovering": ("recover",),
    "results.summary": ("RunResult", "load"),
    "runner.api": ("resume", "run"),
    "verifying": ("verify",),
    "worlds.base": ("ActionSpace", "Evaluation", "InvalidAction", "Task", "World"),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'robotrial' has no attribute {name!r}")
    return getattr(import_module(f"robotrial.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_MODULES]
