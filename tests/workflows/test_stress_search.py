"""`robotrial stress --search` on toy worlds with planted regions."""

import json
import shutil
import tomllib
from pathlib import Path
from unittest.mock import patch

import pytest
from support.commands import call, hashes, read_json
from support.searched_toys import DESCRIBED, SHY, WIND_LIMIT, X_LIMIT
from support.toy import SEEKER, TOY, ToySource

import robotrial
from robotrial.results.notes import CHOSEN_SCENES
from robotrial.workflows.series import Series
from robotrial.workflows.stress.course import load_stress

TOYS = "support.searched_toys"
OPTIONS = {"num_episodes": 10, "episode_length_s": 2, "num_workers": 1, "videos": "none", "axes": "none"}
FLAGS = "--num-episodes 10 --episode-length-s 2 --num-workers 1 --videos none --axes none"


def search(folder="out", **options):
    options = OPTIONS | {"task": DESCRIBED, "policy": SHY, "search": 50} | options
    return robotrial.stress(output_dir=folder, **options).policies[0].search


def saved(path):
    return tomllib.loads(Path(path).read_text())


def played(folder, pattern="*"):
    runs = sorted(Path(folder).glob(f"{pattern}/eval_episodes.json"))
    return [record["episode_index"] for run in runs for record in read_json(run)]


def test_a_planted_region_is_found_confirmed_on_fresh_scenes_and_saved(tmp_path, monkeypatch):
    ended = call(f"stress --task {DESCRIBED} --policy {SHY} {FLAGS} --seed 3 --search 60 --output-dir out")
    assert ended.status == 0, ended.err
    sentence = "The policy fails 100% of the time when the target is over 93 cm ahead, against 0% elsewhere."
    assert sentence in " ".join(ended.out.split())

    document = read_json(Path("out/stress.json"))
    found = document["search"]
    region = found["region"]
    assert (found["sentence"], found["confirmed"], document["n_trials"]) == (sentence, True, 70)
    assert document["verdict"] == sentence
    assert region["conditions"] == [{"factor": "x", "unit": "m", "above": X_LIMIT, "at_most": None}]
    assert region["share"] == pytest.approx(0.1, abs=0.03)
    assert (region["inside"]["n_episodes"], region["outside"]["n_episodes"]) == (9, 9)
    assert region["inside"]["ci95"][0] > region["outside"]["ci95"][1]
    assert read_json(Path("out", region["inside"]["folder"], "summary.json"))["success_rate"] == 0

    to_test = saved(Path("out", found["files"]["test"]))["episode_indices"]
    to_train = saved(Path("out", found["files"]["train"]))["episode_indices"]
    all_played = played("out/search") + played("out", "plain")
    assert len(set(all_played)) == 70
    assert set(to_test).isdisjoint([*all_played, *to_train])
    assert min(len(to_test), len(to_train)) > 50
    assert all(ToySource(3).load(index).target[0] > X_LIMIT for index in to_test + to_train)

    assert load_stress("out").policies[0].search.to_json() == search(seed=3, search=60).to_json()
    shutil.move("out", "moved out")
    command = load_stress("moved out").policies[0].search.commands["run"]
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    ended = call(f"{command.removeprefix('robotrial')} --num-episodes 8 --num-workers 1 --output-dir again")
    assert ended.status == 0, ended.err
    assert played(".") == to_test[:8]
    assert read_json(Path("again/summary.json"))["success_rate"] == 0


def test_no_run_of_a_search_passes_for_a_measurement():
    search(search=30)
    for folder in ("out/search/round_01", "out/search/inside", "out/search/outside"):
        assert read_json(Path(folder, "summary.json"))["notes"].count(CHOSEN_SCENES) == 1
    assert CHOSEN_SCENES not in read_json(Path("out/plain/summary.json"))["notes"]

    shutil.copytree("out/search/inside", "copy")
    assert call("report copy").status == 0
    assert CHOSEN_SCENES in Path("copy/report.html").read_text()
    for command in ("compare copy out/search/inside", "table copy"):
        ended = call(command)
        assert CHOSEN_SCENES in " ".join(ended.out.split()), command


def test_a_search_is_the_same_under_another_layout_and_after_interruptions():
    whole = search("whole")
    finish = Series.finish

    for last_folder in ("round_03", "outside"):

        def finish_and_stop(self, configs, last_folder=last_folder, **keywords):
            results = finish(self, configs, **keywords)
            if configs[-1].output_dir.name == last_folder:
                raise KeyboardInterrupt
            return results

        with patch.object(Series, "finish", finish_and_stop), pytest.raises(KeyboardInterrupt):
            search("broken", num_workers=2, num_envs=3)
        assert "robotrial resume" in call("report broken").err

    assert call("resume broken").status == 0
    assert load_stress("broken").policies[0].search.confirmation == whole.confirmation
    assert played("broken/search") == played("whole/search")
    assert hashes("broken/search/inside") == hashes("whole/search/inside")

    with pytest.raises(robotrial.InputError, match="holds a search of 50 trials"):
        search("whole", search=80)


def test_the_sweep_gives_the_range_of_a_level_and_the_region_keeps_it():
    found = search(policy=f"{TOYS}:ShyInWind", axes="wind,blur", refine=1, search=80)
    axis, _, highest = found.vary.partition("=0..")
    assert axis == "wind"
    assert WIND_LIMIT < float(highest) < 0.3
    lowest = {condition.factor.name: condition.low for condition in found.confirmed.region.conditions}
    assert lowest == pytest.approx({"x": 0.8, "wind.level": WIND_LIMIT}, abs=0.02)

    assert saved("out/search/test.toml")["vary"] == found.vary
    command = found.commands["run"].removeprefix("robotrial")
    assert call(f"{command} --num-episodes 10 --num-workers 1 --videos none --output-dir again").status == 0
    assert read_json(Path("again/summary.json"))["success_rate"] <= 0.2


def test_a_users_range_is_searched_in_a_world_that_describes_nothing():
    found = search(task="support.planted_toy:PlantedToy", policy="support.planted_toy:Sturdy", vary="crowd=0..5")
    assert found.factors == ("crowd.level",)
    assert str(found.confirmation.region) == "the level of crowd is over 4 people"


def test_a_finite_source_is_split_and_its_groups_are_factors():
    found = search(task=f"{TOYS}:Suite", policy=f"{TOYS}:ShyOfTask3", search=100)
    assert str(found.confirmed.region) == 'the task is "3: go there"'
    indices = played("out/search") + played("out", "plain")
    assert len(indices) == len(set(indices)) == 10 + found.n_trials
    assert "The budget was not spent" in found.notes[0]
    assert "also holds those that confirmed it" in found.notes[1]
    assert set(saved("out/search/test.toml")["episode_indices"]) == set(played("out/search", "inside"))


def test_each_of_two_policies_is_searched_in_a_mix_of_tasks():
    options = OPTIONS | {"task": "mix.toml", "search": 40, "num_episodes": 2}
    Path("mix.toml").write_text(
        f'[tasks]\na = {{ task = "{DESCRIBED}" }}\nb = {{ task = "{TOYS}:Dataset", seed = 1 }}\n'
    )
    shy, seeker = robotrial.stress(checkpoints=[SHY, SEEKER], output_dir="out", **options).policies
    assert shy.search.confirmed.region.conditions[-1].factor.name == "x"
    assert Path("out", shy.search.folders["inside"], "summary.json").is_file()
    assert Path(saved(Path("out", shy.search.files["test"]))["task"]).is_absolute()
    assert (seeker.search.sentence, seeker.search.n_trials) == ("No region of failures stood out in 28 trials.", 28)


def test_a_policy_that_fails_at_random_gets_no_region_and_no_files():
    found = search(policy=f"{TOYS}:Moody")
    assert found.sentence.startswith("No region of failures was confirmed.")
    assert (found.confirmed, found.files, found.commands) == (None, {}, {})
    assert not list(Path("out/search").glob("*.toml"))


def test_errors_are_no_failures():
    Path("shaky").touch()
    options = OPTIONS | {"task": f"{TOYS}:Shaky", "policy": SEEKER, "search": 40, "output_dir": "out"}
    result = robotrial.stress(**options)
    found = result.policies[0].search
    assert (found.confirmation, result.exit_status) == (None, 1)
    assert found.n_errors > 0
    assert "The solver diverged" in found.notes[0]

    Path("shaky").unlink()
    assert robotrial.stress(**options, retry_errors=True).exit_status == 0


def test_a_dataset_is_not_swept_whole_if_it_is_searched():
    ended = call(f"stress --task {TOYS}:Dataset --policy {SHY} --axes wind --search 40 --dry-run")
    assert json.loads(ended.out)["trials_per_level"] == 50


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (f"--task {TOY} --search 50", "knows nothing in which the episodes of toy differ"),
        (f"--task {DESCRIBED} --search 5", "from 30 to 10000"),
        (f"--task {DESCRIBED} --search 10001", "from 30 to 10000"),
        (f"--task {TOYS}:Dataset --num-episodes 240 --search 50", "has 10 left. Sweep fewer with --num-episodes"),
    ],
)
def test_a_search_that_could_find_nothing_is_refused_before_any_trial(flags, words):
    ended = call(f"stress {flags} --policy {SEEKER} --axes none --output-dir out")
    assert ended.status == 2
    assert words in " ".join(ended.err.split())
    assert not Path("out").exists()
