"""The TOML files of benchmarks: what they set, how `--task` names them, and what is refused."""

import json
import shutil
from pathlib import Path

import pytest
from support.commands import call, hashes, read_json
from support.gym_runs import SEEKER
from support.mixed_toys import SLIPPERY
from support.toy import TOY

import robotrial
from robotrial import InputError, RunConfig
from robotrial.helpers import plugins
from robotrial.results.benchmarks import describe_benchmark
from robotrial.runner.benchmarks.file import read_benchmark
from robotrial.runner.benchmarks.names import find_file
from robotrial.runner.plan import make_plan
from robotrial.worlds.registry import benchmark_names

REACH = """
name = "reach"
about = "Two ways to reach."
average = "suites"
episodes_per_task = 3
max_steps = 12
seed = 5
task_args = { key = "success" }

[tasks]
plain = { task = "support.gym_envs:Reach-v0", suite = "easy" }
judged = { task = "support.gym_envs:toy/Judged-v1", suite = "hard", max_steps = 20 }

[variants.paper]
version = 3

[variants.Strict]
version = 2
episode_end = "horizon"
average = "episodes"
task_args = { only_at_end = false }
tasks.judged = { max_steps = 10, episodes_per_task = 1 }
"""


@pytest.fixture(autouse=True)
def _write_the_file(tmp_path):
    (tmp_path / "reach.toml").write_text(REACH)


def protocol(task="reach.toml", **options):
    return make_plan(RunConfig(task=task, policy="zero", **options)).protocol


def step_limits(protocol):
    rules = {name: task["scoring"] for name, task in protocol["tasks"].items()}
    return {name: round(rule["episode_length_s"] * rule["control_hz"]) for name, rule in rules.items()}


def test_a_new_gymnasium_benchmark_is_one_file():
    Path("mine.toml").write_text('tasks = ["support.gym_envs:Reach-v0"]\nepisodes_per_task = 6\nmax_steps = 6\n')
    ended = call(f"run --task mine.toml --policy {SEEKER} --output-dir named")
    assert ended.status == 0
    assert "mine, version 1" in ended.out
    assert "Benchmark: mine, version 1" in Path("named/report.html").read_text()

    flags = "--task support.gym_envs:Reach-v0 --num-episodes 6 --episode-length-s 0.3"
    call(f"run {flags} --policy {SEEKER} --output-dir flags")
    assert hashes("named") == hashes("flags")
    assert 0 < read_json("named/summary.json")["n_success"] < 6


def test_the_first_variant_is_the_default_and_the_protocol_names_it():
    default = protocol()
    assert default == protocol("reach.toml@paper")
    assert default["benchmark"] == {
        "name": "reach",
        "variant": "paper",
        "version": 3,
        "average": "suites",
        "changes": [],
    }
    assert step_limits(default) == {"plain": 12, "judged": 20}
    assert default["episodes"]["by_task"] == [["easy", "plain", 3], ["hard", "judged", 3]]


def test_a_variant_wins_over_the_file_and_merges_its_arguments():
    strict = protocol("reach.toml@strict")
    assert (strict["benchmark"]["variant"], strict["benchmark"]["average"]) == ("Strict", "episodes")
    assert step_limits(strict) == {"plain": 12, "judged": 10}
    assert strict["episodes"]["count"] == 4
    assert strict["tasks"]["plain"]["scoring"]["episode_end"] == "horizon"
    assert strict["tasks"]["plain"]["world"]["arguments"] == {"key": "success", "only_at_end": False}


def test_a_users_step_limit_wins_however_it_is_given():
    in_seconds = protocol(episode_length_s=2)
    as_argument = protocol(task_args={"max_episode_steps": 40})
    assert step_limits(in_seconds) == step_limits(as_argument) == {"plain": 40, "judged": 40}


@pytest.mark.parametrize(("part", "name"), [("hard", "hard"), ("Judged", "judged")])
def test_a_suite_or_a_task_runs_alone(part, name):
    alone = protocol(f"reach.toml/{part}@strict")
    assert alone["benchmark"]["name"] == f"reach/{name}"
    assert alone["benchmark"]["changes"] == []
    assert alone["world"]["id"] == "toy/Judged-v1"


def test_a_mix_says_where_each_task_is_from():
    mixed = protocol(f"reach.toml@strict,{TOY}")
    origins = {name: task.get("origin") for name, task in mixed["tasks"].items()}
    assert origins == {"reach/plain": "reach@Strict, version 2", "reach/judged": "reach@Strict, version 2", TOY: None}
    assert step_limits(mixed) == {"reach/plain": 12, "reach/judged": 10, TOY: 300}
    assert describe_benchmark(mixed) == "reach@Strict, version 2"
    assert describe_benchmark(protocol(f"reach.toml,{TOY}", seed=1)) == "reach@paper, version 3, changed: --seed 1"


@pytest.mark.parametrize(
    ("flags", "changes"),
    [
        ("--seed 5 --episodes-per-task 3 --policy-seed 1,2 --num-envs 3 --collision end", []),
        ("--episodes-per-task 1", ["1 episode a task in place of 3"]),
        ("--num-episodes 1", ["1 episode in place of 6, from 1 of its 2 tasks"]),
        ("--episode-indices 6-11", ["other episodes than its own"]),
        ("--episode-length-s 0.2", ["--episode-length-s 0.2"]),
        ("--seed 6", ["--seed 6"]),
        ("--seed 0", ["--seed 0"]),
        ("--config zero.toml", ["--seed 0"]),
        ("--min-goal-steps 2", ["--min-goal-steps 2"]),
    ],
)
def test_the_result_lists_what_flags_have_changed(flags, changes):
    Path("zero.toml").write_text("seed = 0")
    ended = call(f"run --task reach.toml --policy zero --dry-run {flags}")
    assert json.loads(ended.out)["protocol"]["benchmark"]["changes"] == changes


def test_a_default_value_that_the_user_names_wins_also_after_a_resume():
    result = robotrial.run(task="reach.toml/plain", policy="zero", seed=0, output_dir="out", videos="none")
    assert [record["reset_seed"] for record in result.records()] == [0, 1, 2]
    assert result.benchmark == "reach/plain@paper, version 3, changed: --seed 0"
    assert robotrial.resume("out").protocol_sha256 == result.protocol_sha256


def test_a_resume_finds_the_file_from_elsewhere_and_refuses_a_changed_one(monkeypatch):
    folder = robotrial.run(task="reach.toml", policy="zero", output_dir="out", videos="none").folder.absolute()
    file = Path("reach.toml").absolute()
    monkeypatch.chdir(folder)
    assert robotrial.resume(folder).complete
    assert call(f"resume {folder} --seed 0").status == 2

    file = file.rename(folder / "moved.toml")
    assert call(f"resume {folder} --task moved.toml").status == 0

    file.write_text(REACH.replace("max_steps = 20", "max_steps = 21"))
    with pytest.raises(InputError, match=r"tasks\.judged\.scoring\.episode_length_s was 1\.0 and is now 1\.05"):
        robotrial.resume(folder)
    file.unlink()
    assert robotrial.load(folder).benchmark == "reach@paper, version 3"


def test_a_file_as_windows_saves_it_gives_the_same_protocol():
    retyped = REACH.replace("max_steps", "Max-Steps").replace('"horizon"', '"Horizon"').replace('"suites"', '"SUITES"')
    retyped = retyped.replace("= 12", '= "12"').replace("= 3", '= "3"')
    Path("my reach.TOML").write_text(retyped.replace("[tasks]", "[Tasks]"), encoding="utf-8-sig", newline="\r\n")
    assert protocol("my reach.TOML@strict") == protocol("reach.toml@strict")


def test_an_entry_may_have_another_source_and_a_users_options():
    Path("any.toml").write_text(f'[tasks]\nstack.problem = "stack2"\nice = {{ task = "{SLIPPERY}", friction = 0.1 }}')
    tasks = protocol("any.toml", num_episodes=2)["tasks"]
    assert tasks["stack"]["world"]["name"] == "blocks"
    assert tasks["ice"]["options"] == {"friction": 0.1}


def test_paths_count_from_the_file():
    Path("sets").mkdir()
    Path("sets/saved.toml").write_text('[tasks]\nkitchen.replay_state_root = "kitchen"')
    (entry,) = read_benchmark(Path("sets/saved.toml")).variants[0].entries
    assert entry.settings == {"replay_state_root": Path("sets/kitchen")}


def test_a_package_names_its_benchmark_by_a_path_or_an_entry_point(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    shutil.copy("reach.toml", "in_module.toml")
    assert protocol("support.mixed_toys:BENCHMARK@strict") == protocol("reach.toml@strict")

    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    entry_point = f"[{plugins.GROUPS['benchmark']}]\nmine = support.mixed_toys:BENCHMARK\n"
    Path("mine-1.dist-info/entry_points.txt").write_text(entry_point)
    monkeypatch.syspath_prepend(tmp_path / "mine-1.dist-info")  # The entry points are read once for each search path.
    assert protocol("mine") == protocol()
    assert "Two ways to reach." in call("tasks").out

    Path("in_module.toml").unlink()
    listed = call("tasks")
    assert "The benchmark mine is left out" in listed.err
    assert "libero" in listed.out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tasks = [", "is not valid TOML"),
        ("a = " + "[" * 10_000, "is not valid TOML"),
        ("#" * 2**21, "over the limit of 1 MB"),
        ("max_steps = 3", "must have 1 to 1000 tasks"),
        (f"tasks = {[f'T{n}' for n in range(1001)]}", "must have 1 to 1000 tasks"),
        ('tasks = ["a", "A"]', "two tasks are named A"),
        ('tasks = "a"', r"a value does not fit.*tasks"),
        ('format_version = 2\ntasks = ["a"]', "format_version is 2"),
        ('max_step = 3\ntasks = ["a"]', "Did you mean 'max_steps'"),
        ("[tasks]\na.max_steps = 0", r"In the task a: .*max_steps"),
        ("[tasks]\na = {max_steps = 1, episode_length_s = 1}", "both max_steps and episode_length_s"),
        ('policy = "zero"\ntasks = ["a"]', "policy is for the command line"),
        ('serve = "touch owned"\ntasks = ["a"]', "serve is for the command line"),
        ('average = "median"\ntasks = ["a"]', "Choose from: episodes, tasks, suites"),
        ('episode_end = "last"\ntasks = ["a"]', "Choose from: goal, horizon"),
        ('tasks = ["a"]\nvariants.x.tasks.b.seed = 1', "In the variant x: Unknown task 'b'"),
        ('tasks = ["a"]\nname = "a@b"', "could not be given to --task"),
        ('tasks = ["a"]\nrequires = ["absent.part"]\ninstall = "pip install it"', "needs absent.*pip install it"),
        (f'tasks = ["{TOY}"]\ncontrol_hz = 20', "played at 20 Hz, and its simulator steps at 10 Hz"),
        (f'tasks = ["{TOY}", "NoSuch-v0"]', "NoSuch-v0: "),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_file_is_refused_with_its_cause(text, message):
    Path("bad.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        protocol("bad.toml")


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("reach.toml@papers", "Did you mean 'paper'"),
        ("reach.toml/eazy", "Did you mean 'easy'"),
        ("absent.toml", "Cannot read"),
        ("libero_goal@lerobot", "libero/libero_goal@lerobot"),
        ("reach.toml,reach.toml@strict", "has reach/plain twice"),
        ("mt1O", "Did you mean 'mt10'"),
    ],
)
def test_a_wrong_name_is_refused_with_its_mend(task, message):
    with pytest.raises(InputError, match=message):
        protocol(task)


@pytest.mark.parametrize("task", ["fetch", "reach.toml", "CartPole-v1,Acrobot-v1"])
def test_a_command_for_one_task_says_so(task):
    assert "one plain task is needed here" in call(f"check-world --task {task}").err


@pytest.mark.parametrize("name", benchmark_names())
def test_a_shipped_benchmark_states_each_value_with_its_source(name):
    file = read_benchmark(find_file(name))
    assert file.name == name
    assert all((file.about, file.requires, file.install))
    for variant in file.variants:
        assert all((variant.name, variant.about))
        stated = {"tasks", "average", "cameras"}
        for entry in variant.entries:
            assert {"max_steps", "control_hz", "episodes_per_task"} <= entry.settings.keys()
            stated |= entry.settings.keys() - {"task"}
        assert stated <= variant.sources.keys()


def test_tasks_lists_the_benchmarks_with_the_command_for_each_missing_one():
    listed = {benchmark["task"]: benchmark for benchmark in json.loads(call("tasks --json").out)}
    assert {"libero", "pusht", "aloha", "mt10", "mt50", "maniskill", "fetch", "adroit", "robocasa"} <= listed.keys()
    assert not listed["libero"]["installed"]
    assert f"To install libero: {listed['libero']['install']}" in call("tasks").out
    assert listed["libero"]["install"] in call("run --task LIBERO --policy zero").err


def test_tasks_shows_a_files_protocol():
    (described,) = json.loads(call("tasks reach.toml --json").out)
    assert described["installed"]
    assert described["variants"][1]["tasks"]["judged"]["max_steps"] == 10
    assert "reach.toml@Strict, version 2" in call("tasks reach.toml").out
    assert "Did you mean 'libero'" in call("tasks librero").err
