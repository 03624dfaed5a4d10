"""Options that a user's task or simulator declares."""

import pickle
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pytest
from support.commands import call
from support.toy import Toy

from robotrial import InputError, Options, Role, RunConfig, Simulator, option
from robotrial.runner.plan import make_plan


@dataclass(frozen=True, kw_only=True)
class WindOptions(Options):
    wind: float = 0.5
    """The wind, in metres a second."""
    gusts: tuple[int, ...] = option((), Role.RULES)
    wind_log: Path | None = option(None, Role.MACHINERY)


class Windy(Toy):
    options_class = WindOptions


class Weather(Simulator):
    options = WindOptions

    def offers(self, config):
        return config.sources == {"task"} and config.task in ("Breeze", "Storm")

    def open(self, config):
        return Toy(config)


@dataclass(frozen=True, kw_only=True)
class ClashingOptions(Options):
    seed: int = 3


class Clashing(Toy):
    options_class = ClashingOptions


class UndecoratedOptions(Options):
    wind: float = 0.5


class Undecorated(Toy):
    options_class = UndecoratedOptions


def register_worlds(monkeypatch, **worlds):
    package = Path("site/weather-1.0.dist-info")
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: weather\nVersion: 1.0\n")
    lines = [f"{name} = {path}" for name, path in worlds.items()]
    (package / "entry_points.txt").write_text("\n".join(["[robotrial.worlds]", *lines]))
    monkeypatch.syspath_prepend(package.parent.absolute())


def test_a_task_s_options_are_keywords_that_survive_copies_and_pickling():
    config = RunConfig(task=Windy, wind=np.float32(2), gusts="1,2")
    assert (config.wind, config.gusts) == (2.0, (1, 2))
    assert replace(config, seed=1).wind == 2.0
    assert pickle.loads(pickle.dumps(config)) == config == RunConfig(**config.to_json())
    assert RunConfig().updated({"task": Windy, "wind": 2, "gusts": [1, 2]}) == config


def test_the_protocol_holds_a_task_s_rules_also_at_their_defaults():
    plan = make_plan(RunConfig(task=Windy, policy="zero", num_episodes=1))
    assert plan.protocol["options"] == {"wind": 0.5, "gusts": ()}
    assert plan.task.config.wind_log is None


def test_check_world_takes_a_task_s_options():
    ended = call(f"check-world --task {__name__}:Windy --wind 3 --steps 2")
    assert ended.status == 0, ended
    assert call(f"check-world --task {__name__}:Windy --wnid 3").status == 2


def test_a_misspelled_option_of_a_task_is_named():
    with pytest.raises(InputError, match="Did you mean 'wind'"):
        RunConfig(task=Windy).updated({"wnid": 1})


@pytest.mark.parametrize(("task", "message"), [(Clashing, "declares --seed"), (Undecorated, "is no dataclass")])
def test_options_that_would_be_lost_are_refused(task, message):
    with pytest.raises(InputError, match=message):
        make_plan(RunConfig(task=task, policy="zero"))


def test_a_package_s_simulator_offers_many_tasks_and_comes_before_a_guess(monkeypatch):
    register_worlds(monkeypatch, weather=f"{__name__}:Weather")
    plan = make_plan(RunConfig(task="Storm", wind=30, policy="zero", num_episodes=1))
    assert plan.protocol["options"]["wind"] == 30
    assert "The wind, in metres a second." in call("run --help").out


def test_a_broken_simulator_stops_no_other_world(monkeypatch):
    register_worlds(monkeypatch, broken="no_such_module:Weather")
    ended = call("run --task CartPole-v1 --policy zero --num-episodes 1 --dry-run")
    assert ended.status == 0
    assert "A world is left out" in ended.err


def test_a_subclass_of_run_config_may_change_defaults_and_add_what_it_likes():
    @dataclass(frozen=True, kw_only=True)
    class Mine(RunConfig):
        problem: str | None = "stack3"
        num_episodes: int | None = 2
        seen: list = field(default_factory=list)

        def check(self, limit):
            return self.num_episodes <= limit

    plan = make_plan(Mine(policy="zero", seen=[print]))
    assert (plan.num_trials, plan.config.seen, plan.config.check(2)) == (2, [print], True)
    assert plan.protocol == make_plan(RunConfig(problem="stack3", num_episodes=2, policy="zero")).protocol
    with pytest.raises(InputError, match="must lie between"):
        Mine(num_episodes=0)


def test_a_folder_in_the_working_directory_does_not_pass_for_a_simulator():
    Path("robosuite").mkdir()
    command = [Path(sys.executable).with_name("robotrial"), "run", "--task", "Lift", "--policy", "zero", "--dry-run"]
    assert "robosuite is not installed" in subprocess.run(command, capture_output=True, text=True).stderr


def test_help_is_given_although_the_task_is_not_found():
    ended = call("run --task no_such_module:Task --help")
    assert ended.status == 0
    assert "--num-episodes" in ended.out
