"""What a run prints when it ends, and how a comparison names things."""

import json
from pathlib import Path

from support.commands import call, hashes, parse_strict
from support.toy import SEEKER, TOY

import robotrial

RUN = f"run --task {TOY} --policy {SEEKER} --episode-length-s 0.5 --num-workers 1 --videos none"
GOALS = ["(on block_a block_b)", "(on block_b block_a)", "(clear block_a)", "(and (clear block_a))", "(clear block_b)"]
PROMPTS = ["put A on B", "put B on A", "clear A", "clear A", None]


def write_records(name, records):
    Path(name).mkdir()
    Path(name, "episodes.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


def test_a_thousand_seeds_take_few_lines_and_one_trial_prints_its_hash():
    seeds = ",".join(map(str, range(1000)))
    many = call(f"{RUN} --num-episodes 1 --policy-seed {seeds} --output-dir many")
    assert len(many.out.splitlines()) < 40
    assert "all 1,000 seeds" in many.out
    assert "Trajectory" not in many.out

    again = call(f"{RUN} --episode-indices 0 --policy-seed 731 --label name=again --output-dir one")
    assert f"Trajectory: {hashes('many')[0, 731]}\n" in again.out
    assert f"again: {SEEKER} on toy" in again.out

    compared = call("compare many one")
    assert len(compared.out.splitlines()) < 40
    assert "980 more" in " ".join(compared.out.split())


def test_goals_are_shown_in_words_and_keyed_by_their_pddl():
    for name in ("a", "b"):
        records = []
        for index in range(100):
            goal = index % len(GOALS)
            success = name == "b" and goal == 0
            records.append(
                {"episode_index": index, "success": success, "pddl_goal": GOALS[goal], "prompt": PROMPTS[goal]}
            )
        write_records(name, records)

    comparison = robotrial.compare(["a", "b"])
    titles = [comparison.title_of("goal", goal) for goal in GOALS]
    assert titles == ["put A on B", "put B on A", f"clear A {GOALS[2]}", f"clear A {GOALS[3]}", GOALS[4]]

    printed = call("compare a b --html page.html").out
    assert "By goal, b is better on: put A on B." in printed
    for text in (printed, Path("page.html").read_text(encoding="utf-8")):
        assert ("put B on A" in text, "(on block" in text) == (True, False)
    assert set(parse_strict(call("compare a b --json").out)["pairs"][0]["breakdown"]["goal"]) == set(GOALS)


def test_a_flip_shows_one_seed_of_both_runs_if_any_shows_it():
    outcomes = {"a": [[1, 1, 0], [1, 1, None]], "b": [[1, 0, 0], [None, None, 0]]}
    for name, scenes in outcomes.items():
        records = []
        for index, by_seed in enumerate(scenes):
            for seed, success in enumerate(by_seed):
                records.append({"episode_index": index, "policy_seed": seed, "success": success})
        write_records(name, records)

    flips = robotrial.compare(["a", "b"]).pairs[0].flipped
    assert [(flip.row_a.policy_seed, flip.row_b.policy_seed) for flip in flips] == [(1, 1), (0, 2)]
    assert all(flip.row_a.success and not flip.row_b.success for flip in flips)


def test_runs_in_folders_of_one_name_get_names_of_their_own():
    for parent in ("x", "y"):
        Path(parent).mkdir()
        write_records(f"{parent}/run", [{"episode_index": 0, "success": True}])
    assert [run.name for run in robotrial.compare(["x/run", "y/run"]).runs] == ["x/run", "y/run"]
    twice = robotrial.compare(["x/run", "x/run", "y/run"], labels=[{"name": "new"}] * 3)
    assert len({run.name for run in twice.runs}) == 3


def test_a_long_list_of_better_groups_says_how_many_it_leaves_out():
    for name in ("a", "b"):
        records = [{"episode_index": index, "success": name == "b", "layout_id": index // 10} for index in range(140)]
        write_records(name, records)
    assert "is better on: 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 and 2 more." in call("compare a b").out


def test_the_page_rounds_no_p_value_across_the_level_of_its_test():
    write_records("a", [{"episode_index": index, "success": index < 42} for index in range(105)])
    write_records("b", [{"episode_index": index, "success": index >= 42} for index in range(105)])
    assert "p = 0.05044" in call("compare a b --html page.html").out
    assert ">0.05044<" in Path("page.html").read_text(encoding="utf-8")
