import json
import shlex
import signal
import sys
from pathlib import Path

import pytest
from support.commands import call, hashes, read_json, started
from support.planted_toy import BRITTLE, CROWD_LIMIT, PLANTED_TOY, STURDY, WIND_LIMIT, Brittle, Gust
from support.toy import SEEKER, TOY
from support.toy_suites import FAR, NEAR

import robotrial
from robotrial.comparison.robustness.serialization import as_json
from robotrial.workflows.stress.course import load_stress

OPTIONS = {"task": PLANTED_TOY, "num_episodes": 20, "episode_length_s": 2, "num_workers": 1, "videos": "none"}
SCENES = f"--task {PLANTED_TOY} --num-episodes 20 --episode-length-s 2 --num-workers 1 --videos none"
FLAGS = f"{SCENES} --policy {BRITTLE}"
SERVE = f"{shlex.quote(sys.executable)} -m support.checkpoints {{checkpoint}} {{port}}"


def axes_in(folder):
    return {axis["name"]: axis for axis in read_json(Path(folder) / "stress.json")["axes"]}


def dry_run(flags):
    ended = call(f"stress {flags} --dry-run")
    assert ended.status == 0, ended.err
    return json.loads(ended.out)


def listed_levels(flags):
    return {axis["name"]: axis["levels"] for axis in dry_run(flags)["axes"]}


def test_stress_finds_planted_thresholds_and_each_level_is_an_ordinary_run():
    ended = call(f"stress {FLAGS} --axes wind,crowd,calm --axes blur,prompt --output-dir out")
    assert ended.status == 0, ended.err
    axes = axes_in("out")
    verdicts = [(name, axis["verdict"]) for name, axis in axes.items()]
    assert verdicts == [
        ("prompt", "fragile"),
        ("wind", "fragile"),
        ("crowd", "fragile"),
        ("calm", "no_loss_shown"),
        ("blur", "not_reached"),
    ]

    wind = axes["wind"]
    low, high = wind["breaking_point_ci95"]
    assert 0.9 * WIND_LIMIT < low < WIND_LIMIT <= high < 1.1 * WIND_LIMIT
    assert (wind["unit"], low <= wind["breaking_point"] <= high) == ("m/s", True)
    assert axes["crowd"]["breaking_point"] == CROWD_LIMIT
    assert [axes[name]["breaking_point"] for name in ("prompt", "calm", "blur")] == [None] * 3
    assert [(level["n_episodes"], level["n_left_out"]) for level in axes["calm"]["levels"]] == [(20, 0), (10, 10)]

    strongest = wind["levels"][-1]
    assert (strongest["level"], strongest["success_rate"], strongest["difference"]) == (0.1, 0, -0.8)
    assert strongest["ci95"][0] < -0.8 < strongest["ci95"][1] < 0
    assert strongest["p_value"] < 0.05
    folder = Path("out") / strongest["folder"]
    (pair,) = robotrial.compare(["out/plain", folder]).pairs
    assert (pair.success.difference, pair.success.p_value) == (-0.8, strongest["p_unadjusted"])
    assert not (folder / "lerobot_dataset").exists()

    robotrial.run(**OPTIONS, policy=BRITTLE, vary="wind=0.03", output_dir="alone", save_lerobot=False)
    assert hashes("alone") == hashes("out/wind=0.03")

    document = read_json("out/stress.json")
    assert document["n_trials"] <= dry_run(f"{FLAGS} --axes wind,crowd,calm,blur,prompt")["trials_at_most"]
    Path("out").rename("moved")
    assert as_json(load_stress("moved")) == document


def test_a_killed_stress_test_resumes_to_the_same_result_and_takes_more_axes(monkeypatch):
    robotrial.stress(**OPTIONS, policy=BRITTLE, axes=["crowd", "wind"], output_dir="whole")

    with started(f"stress {FLAGS} --axes wind --num-envs 1 --output-dir out") as command:
        command.wait_for(Path("out/wind=0.03").exists)
        command.signal(signal.SIGKILL)
        command.end()
    assert not Path("out/stress.json").exists()
    with pytest.raises(robotrial.InputError, match="robotrial resume out"):
        load_stress("out")

    Path("elsewhere").mkdir()
    with monkeypatch.context() as patch:
        patch.chdir("elsewhere")
        ended = call("resume ../out --num-workers 2 --num-envs 3")
    assert ended.status == 0, ended.err
    assert list(axes_in("out")) == ["wind"]

    assert call(f"stress {FLAGS} --axes crowd --output-dir out").status == 0
    assert read_json("out/stress.json") == read_json("whole/stress.json")

    for change, cause in [
        (f"--policy {STURDY}", "--policy was"),
        ("--seed 1", "--seed was"),
        ("--vary calm=1", "protocol has changed"),
    ]:
        ended = call(f"stress {FLAGS} --axes wind --output-dir out {change}")
        assert (ended.status, cause in ended.err) == (2, True), ended.err
    ended = call(f"stress {BRITTLE} {STURDY} {SCENES} --axes wind --output-dir out")
    assert (ended.status, "Name its policies as before" in ended.err) == (2, True)
    assert call("resume out").status == 0
    assert read_json("out/stress.json") == read_json("whole/stress.json")


def test_a_level_at_which_the_policy_raises_holds_up_no_other_axis_and_can_be_retried():
    Path("stormy").touch()
    line = f"stress {FLAGS} --axes wind=0.01,0.1,crowd --refine 0 --output-dir out"
    assert call(line).status == 1
    wind = axes_in("out")["wind"]
    assert (wind["verdict"], wind["breaking_point"], wind["levels"][-1]["p_value"]) == ("undecided", None, None)
    assert axes_in("out")["crowd"]["fragile"]
    assert "blown away" in read_json("out/stress.json")["warnings"][0]

    Path("stormy").unlink()
    assert call("resume out --retry-errors").status == 0
    wind = axes_in("out")["wind"]
    assert (wind["verdict"], [level["level"] for level in wind["levels"]]) == ("fragile", [0.01, 0.1])


def test_the_more_robust_of_two_policies_may_be_the_one_that_solves_less():
    ended = call(f"stress {BRITTLE} {STURDY} {SCENES} --axes wind,crowd --refine 1 --output-dir out")
    assert ended.status == 0, ended.err
    document = read_json("out/stress.json")
    brittle, sturdy = document["policies"]
    assert document["axes"] == brittle["axes"]
    assert sturdy["plain"]["success_rate"] < brittle["plain"]["success_rate"]
    verdicts = {entry["axis"]: entry["verdict"] for entry in document["comparison"]}
    assert verdicts == {"wind": "b_better", "crowd": "not_separated"}

    def levels_of(policy):
        return {axis["name"]: [level["level"] for level in axis["levels"]] for axis in policy["axes"]}

    assert levels_of(brittle) == levels_of(sturdy)
    assert as_json(load_stress("out")) == document


def test_each_checkpoint_is_served_once_and_another_model_is_refused(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    Path("it's old").write_text("5")
    Path("new").write_text("9")
    line = f'stress "it\'s old" new --serve {shlex.quote(SERVE)} {SCENES} --output-dir out'
    ended = call(f"{line} --axes calm")
    assert ended.status == 0, ended.err
    assert Path("served.txt").read_text().splitlines() == ["it's old", "new"]
    before = read_json("out/stress.json")
    assert [policy["plain"]["success_rate"] for policy in before["policies"]] == [0.5, 0.9]

    Path("it's old").write_text("6")
    ended = call(f"{line} --axes wind")
    assert (ended.status, "another policy" in ended.err) == (2, True), ended.err
    assert read_json("out/stress.json") == before


def test_a_policy_object_meets_a_users_axis_and_paraphrases_under_a_background():
    Path("my words.txt").write_text("please go\n")
    axes = {Gust: [0.1, 0, 0.02], "prompt": ["EMPTY", "my words.txt"]}
    result = robotrial.stress(**OPTIONS, policy=Brittle(), axes=axes, refine=0, vary="crowd=2", output_dir="out")
    assert (result.policies[0].name, result.background) == ("Brittle", "crowd=2")
    assert result.axis("gust").breaking_point_ci95 == (0.02, 0.1)
    assert [level.loses for level in result.axis("prompt").levels] == [True, False]
    assert list(robotrial.load("out/plain").header.protocol["variations"]) == ["crowd"]
    assert set(robotrial.load("out/gust=0.1").header.protocol["variations"]) == {"crowd", "gust"}


def test_a_policy_without_successes_is_told_so():
    result = robotrial.stress(**OPTIONS, policy="zero", axes="wind", output_dir="out")
    assert "solves no plain scene" in result.verdict
    assert (result.axis("wind").verdict, result.n_trials) == ("undecided", 40)


def test_the_plan_has_all_axes_of_the_task_on_about_fifty_scenes():
    plan = dry_run(f"--task {PLANTED_TOY} --policy {BRITTLE} --vary crowd=1 --output-dir out")
    names = [axis["name"] for axis in plan["axes"]]
    assert {"wind", "calm", "blur", "delay", "prompt"} <= set(names)
    assert "crowd" not in names
    assert plan["trials_at_most"] == 50 * (1 + sum(axis["levels_at_most"] for axis in plan["axes"]))
    assert not Path("out").exists()

    mix = dry_run(f"--task {NEAR},{FAR} --policy {SEEKER} --policy-seed 1,2")
    assert (mix["config"]["episodes_per_task"], mix["trials_per_level"]) == (10, 100)
    assert dry_run(f"--task support.planted_toy:LongSuite --policy {SEEKER}")["trials_per_level"] == 8 * 7
    assert "wind" not in listed_levels(f"--task {PLANTED_TOY},{TOY} --policy {SEEKER}")


def test_the_variation_in_a_benchmarks_file_is_the_background():
    Path("crowded.toml").write_text(f'name = "crowded"\nvary = "crowd=5"\n[tasks]\n"{PLANTED_TOY}" = {{}}\n')
    result = robotrial.stress(**OPTIONS | {"task": "crowded.toml"}, policy=BRITTLE, axes="wind", output_dir="out")
    assert result.background == "crowd=5"
    assert result.axis("wind").levels[0].success.count == 0


@pytest.mark.parametrize(
    "axes",
    [
        "wind=0.02,0.05,crowd",
        "'WIND = 0.05; 2e-2; 0, crowd,'",
        "wind=0.05 --axes crowd --axes wind=.02,0.050",
    ],
)
def test_own_levels_can_be_written_in_several_ways(axes):
    assert listed_levels(f"{FLAGS} --axes {axes}") == {"wind": [0.02, 0.05], "crowd": [1, 3, 8]}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--axes wnd", "Did you mean 'wind'? Choose from: wind, crowd"),
        ("--axes wind,camera", "lacks the axis 'camera'. Choose from: wind"),
        ("--axes wind=0.1,2", "--axes wind is '2'. It takes a number from 0 to 1, in m/s"),
        ("--axes wind=0.1,-1", "from 0 to 1"),
        ("--axes crowd=1.5", "a whole number"),
        ("--axes wind=", "has no level"),
        ("--axes wind=0", "no level above 0"),
        ("--axes wind=0.1..0.2", "List single levels"),
        ("--axes wind,0.1", "without an axis before it"),
        ("--axes words.txt", "prompt=FILE"),
        ("--axes prompt=missing.txt", "file of paraphrases"),
        ("--axes prompt=other.json", "no paraphrase for"),
        ("--axes support.planted_toy:Gust", "no level above 0"),
        ("--axes support.planted_toy:Nothing", "Cannot load the axis"),
        ("--axes wind=" + ",".join(f"0.{number:03}" for number in range(200)), "at most 100"),
        ("--axes ''", "names no axis"),
        ("--axes none", "no axis to sweep"),
        ("--axes wind --vary wind=0.1", "only one of them"),
        ("--refine -1", "from 0 to 20"),
        ("--baseline other", "takes no --baseline"),
        ("--wandb", "takes no --wandb"),
        ("--output-dir .", "neither empty nor a stress test's folder"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_is_refused_before_any_work(flags, cause):
    Path("other.json").write_text('{"stay": ["please stay"]}')
    ended = call(f"stress {FLAGS} --output-dir out {flags}")
    assert (ended.status, cause in ended.err) == (2, True), ended.err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("zero random oracle", "one or two policies"),
        ("zero zero", "the same policy"),
        ("zero nonsense", "nonsense"),
        ("zero --policy random", "drop --policy"),
        ("--serve 'serve {checkpoint} {port}'", "List one or two"),
    ],
)
def test_bad_policies_are_refused_before_any_work(words, cause):
    ended = call(f"stress {words} {SCENES} --output-dir out")
    assert (ended.status, cause in ended.err) == (2, True), ended.err
    assert not Path("out").exists()


@pytest.mark.parametrize(("content", "cause"), [("{", "damaged"), ('{"format_version": 9}', "newer robotrial")])
def test_a_request_that_cannot_be_read_is_refused(content, cause):
    Path("out").mkdir()
    Path("out/stress_request.json").write_text(content)
    ended = call("resume out")
    assert (ended.status, cause in ended.err) == (2, True)
