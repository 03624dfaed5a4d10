import shlex
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import call, read_json
from support.toy import SEEKER, TOY

import robotrial
from robotrial.workflows.checkpoints import _command, enrol

FLAGS = f"--task {TOY} --num-episodes 60 --episode-length-s 2 --videos none --num-workers 1 --output-dir out"
SERVE = f"{shlex.quote(sys.executable)} -m support.checkpoints {{checkpoint}} {{port}}"


def test_a_sweep_outlives_a_bad_checkpoint_and_goes_on_when_repeated(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    Path("it's; $HOME").mkdir()
    first, broken, last = (Path("it's; $HOME") / f"checkpoint-{steps}" for steps in (1000, 2000, 10000))
    first.write_text("3")
    last.write_text("9")
    line = f"sweep {shlex.join(map(str, [first, broken, last]))} --serve {shlex.quote(SERVE)} {FLAGS}"
    ended = call(line)
    assert ended.status == 1, ended.err
    assert f"No result for {broken}" in ended.out
    assert read_json("out/comparison.json")["pairs"][0]["verdict"] == "b_better"

    broken.write_text("0")
    assert call(f"{line} --fail-on-regression").status == 3
    assert Path("served.txt").read_text().splitlines() == list(map(str, [first, broken, last, broken]))
    runs = read_json("out/comparison.json")["runs"]
    assert [(run["name"], run["steps"], run["success_rate"]) for run in runs] == [
        ("checkpoint-1000", 1000, 0.3),
        ("checkpoint-2000", 2000, 0),
        ("checkpoint-10000", 10000, 0.9),
    ]
    assert "checkpoint-10000" in Path("out/report.html").read_text()
    for change in ("--policy-seed 2", "--collision off"):
        ended = call(f"{line} {change}")
        assert (ended.status, f"{change.split()[0]} was" in ended.err) == (2, True)


def test_new_candidates_share_the_five_percent():
    assert call(f"sweep {SEEKER} zero {FLAGS} --stop-when-decided --num-envs 1").status == 0
    before = robotrial.load("out/zero").header.decision
    options = {"task": TOY, "num_episodes": 60, "episode_length_s": 2, "videos": "none", "num_workers": 1}
    result = robotrial.sweep([SEEKER, "zero", "random"], output_dir="out", stop_when_decided=True, **options)
    after = result.runs["zero"].header.decision
    assert (before["alpha"], after["alpha"], result.exit_status) == (0.05, 0.025, 0)
    assert before["scenes"] < after["scenes"] < 15
    assert (result.runs[SEEKER].complete, result.runs["random"].stopped_early) == (True, True)
    assert result.comparison.regressions == ["zero", "random"]
    assert result.comparison.pairs[0].success.p_value == pytest.approx(2 * after["p_value"])
    assert {pair.success.test for pair in result.comparison.pairs} == {"betting"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "list of checkpoints"),
        ("a b --serve 'serve {port}'", "needs {checkpoint}"),
        ("zero --policy random", "drop --policy"),
        ("zero --baseline nowhere", "not a run folder"),
        ("""'a b' --serve 'serve "{checkpoint}" {port}'""", "inside quotes"),
    ],
)
def test_bad_usage_is_refused_before_any_work(words, cause):
    ended = call(f"sweep {words} {FLAGS}")
    assert (ended.status, cause in ended.err, Path("out").exists()) == (2, True, False), ended.err


def test_each_checkpoint_keeps_a_folder_of_its_own():
    config = robotrial.RunConfig(serve=SERVE, output_dir="out", label="data=mimicgen")
    paths = ["a/checkpoint-5", "b/checkpoint-5", "./a/checkpoint-5/", "c/000700/pretrained_model", "pi0/best.pt"]
    entries = enrol(paths, config)[1]
    assert [entry.config.label[1:] for entry in entries] == [
        ("name=checkpoint-5", "steps=5"),
        ("name=b_checkpoint-5", "steps=5"),
        ("name=000700_pretrained_model", "steps=700"),
        ("name=best_pt",),
    ]
    assert enrol(paths[1:2], config)[1] == entries[1:2]
    Path("out/sweep.json").write_text("[]")
    with pytest.raises(robotrial.InputError, match="damaged"):
        enrol(paths, config)


@given(st.lists(st.text('a é\n"\\;') | st.sampled_from(["{port}", "{checkpoint}", "'", "$(x)"])).map("".join))
def test_a_checkpoint_stays_one_word(text):
    command = _command("serve {checkpoint} {port}", text).replace("{port}", "1")
    assert shlex.split(command) == ["serve", text, "1"]
