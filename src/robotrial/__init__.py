"""Evaluate robot policies in closed-loop simulation.

The names below are imported on first use, so that the command line starts at once and a model's server
loads no simulator.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from robotrial import old_paths
from robotrial.version import __version__ as __version__

if TYPE_CHECKING:
    from robotrial.comparison.model import Comparison as Comparison
    from robotrial.comparison.robustness.model import StressResult as StressResult
    from robotrial.comparison.table.model import Table as Table
    from robotrial.config.options import Options as Options
    from robotrial.config.options import Role as Role
    from robotrial.config.options import option as option
    from robotrial.core.columns import Columns as Columns
    from robotrial.core.commands import Command as Command
    from robotrial.core.episode import Episode as Episode
    from robotrial.core.episode import EpisodeSource as EpisodeSource
    from robotrial.core.factors import Factor as Factor
    from robotrial.core.levels import HighLevel as HighLevel
    from robotrial.core.levels import LowLevel as LowLevel
    from robotrial.core.policy import BasePolicy as BasePolicy
    from robotrial.core.simulator import Simulator as Simulator
    from robotrial.core.task import Task as Task
    from robotrial.core.variation import Change as Change
    from robotrial.core.variation import InvalidSceneError as InvalidSceneError
    from robotrial.core.variation import SceneAxis as SceneAxis
    from robotrial.core.world import ActionSpace as ActionSpace
    from robotrial.core.world import Evaluation as Evaluation
    from robotrial.core.world import InvalidAction as InvalidAction
    from robotrial.core.world import World as World
    from robotrial.helpers.errors import InputError as InputError
    from robotrial.helpers.errors import PolicyCallError as PolicyCallError
    from robotrial.helpers.errors import PolicyUnavailableError as PolicyUnavailableError
    from robotrial.helpers.errors import RobotrialError as RobotrialError
    from robotrial.policies.clients import Client as Client
    from robotrial.policies.server import PolicyServer as PolicyServer
    from robotrial.policies.transforms.base import BaseObsTransform as BaseObsTransform
    from robotrial.results.summary import RunResult as RunResult
    from robotrial.results.summary import load as load
    from robotrial.runner.config import RunConfig as RunConfig
    from robotrial.variations.axes import ActionAxis as ActionAxis
    from robotrial.variations.axes import ObservationAxis as ObservationAxis
    from robotrial.workflows.capture import capture as capture
    from robotrial.workflows.check_policy.check import check_policy as check_policy
    from robotrial.workflows.check_world.check import check_world as check_world
    from robotrial.workflows.collect import collect as collect
    from robotrial.workflows.collect import slice_set as slice_set
    from robotrial.workflows.compare import compare as compare
    from robotrial.workflows.diagnose.loading import load_diagnosis as load_diagnosis
    from robotrial.workflows.diagnose.run import diagnose as diagnose
    from robotrial.workflows.export import export as export
    from robotrial.workflows.generate import generate as generate
    from robotrial.workflows.merge import merge as merge
    from robotrial.workflows.recover import recover as recover
    from robotrial.workflows.render import render as render
    from robotrial.workflows.resume import resume as resume
    from robotrial.workflows.run import run as run
    from robotrial.workflows.stress.run import stress as stress
    from robotrial.workflows.sweep import sweep as sweep
    from robotrial.workflows.table import table as table
    from robotrial.workflows.verify import verify as verify
    from robotrial.workflows.view.server import view as view

_MODULES = {
    "Comparison": "comparison.model",
    "StressResult": "comparison.robustness.model",
    "Table": "comparison.table.model",
    "Options": "config.options",
    "Role": "config.options",
    "option": "config.options",
    "Columns": "core.columns",
    "Command": "core.commands",
    "Episode": "core.episode",
    "EpisodeSource": "core.episode",
    "Factor": "core.factors",
    "HighLevel": "core.levels",
    "LowLevel": "core.levels",
    "BasePolicy": "core.policy",
    "Simulator": "core.simulator",
    "Task": "core.task",
    "Change": "core.variation",
    "InvalidSceneError": "core.variation",
    "SceneAxis": "core.variation",
    "ActionSpace": "core.world",
    "Evaluation": "core.world",
    "InvalidAction": "core.world",
    "World": "core.world",
    "InputError": "helpers.errors",
    "PolicyCallError": "helpers.errors",
    "PolicyUnavailableError": "helpers.errors",
    "RobotrialError": "helpers.errors",
    "Client": "policies.clients",
    "PolicyServer": "policies.server",
    "BaseObsTransform": "policies.transforms.base",
    "RunResult": "results.summary",
    "load": "results.summary",
    "RunConfig": "runner.config",
    "ActionAxis": "variations.axes",
    "ObservationAxis": "variations.axes",
    "capture": "workflows.capture",
    "check_policy": "workflows.check_policy.check",
    "check_world": "workflows.check_world.check",
    "collect": "workflows.collect",
    "slice_set": "workflows.collect",
    "compare": "workflows.compare",
    "load_diagnosis": "workflows.diagnose.loading",
    "diagnose": "workflows.diagnose.run",
    "export": "workflows.export",
    "generate": "workflows.generate",
    "merge": "workflows.merge",
    "recover": "workflows.recover",
    "render": "workflows.render",
    "resume": "workflows.resume",
    "run": "workflows.run",
    "stress": "workflows.stress.run",
    "sweep": "workflows.sweep",
    "table": "workflows.table",
    "verify": "workflows.verify",
    "view": "workflows.view.server",
}

old_paths.install()


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"robotrial.{_MODULES[name]}"), name)
    if name in old_paths.MOVED:
        return import_module(f"robotrial.{name}")
    raise AttributeError(f"module 'robotrial' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *_MODULES]
