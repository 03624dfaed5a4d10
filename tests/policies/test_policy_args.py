"""`--policy-args` reaches the constructor, and belongs to the run."""

import json
from pathlib import Path

import pytest
from support.commands import call, read_json
from support.remembering import PACED
from support.toy import SEEKER, TOY

FLAGS = f"--task {TOY} --num-episodes 4 --episode-length-s 2 --videos none --num-workers 1 --output-dir out"


def test_the_arguments_build_the_policy_and_a_resume_keeps_them():
    assert call(f"""run {FLAGS} --policy {PACED} --policy-args '{{ "pace": 0 }}'""").status == 0
    assert read_json("out/summary.json")["success_rate"] == 0
    assert json.loads(read_json("out/summary.json")["config"]["policy_args"]) == {"pace": 0}

    ended = call("""resume out --policy-args '{"pace": 1}'""")
    assert (ended.status, "--policy-args" in ended.err) == (2, True)


def test_a_sweep_gives_them_to_each_policy_and_can_be_repeated():
    line = f"""sweep {PACED} {FLAGS} --policy-args '{{"pace": 0}}' --pad-batches 4"""
    for _ in range(2):
        ended = call(line)
        assert ended.status == 0, ended.err
    (summary,) = Path("out").glob("*/summary.json")
    assert read_json(summary)["success_rate"] == 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (f"--policy {PACED} --policy-args '[1]'", "--policy-args"),
        (f"""--policy {PACED} --policy-args '{{"pase": 1}}'""", "pase"),
        ("""--policy zero --policy-args '{"pace": 1}'""", "has no model"),
        ("""--policy ws://127.0.0.1:1 --policy-args '{"pace": 1}'""", "Give it to robotrial serve"),
        (f"--policy {SEEKER} --feature-map top=front", "is for lerobot checkpoints"),
        ("--policy lerobot:checkpoint", "serve lerobot:PATH"),
    ],
)
def test_what_would_have_no_effect_is_refused(flags, cause):
    ended = call(f"run {FLAGS} {flags}")
    assert (ended.status, cause in ended.err) == (2, True), ended.err
