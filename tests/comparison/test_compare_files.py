import json
from pathlib import Path

import pytest
from support.commands import call, parse_strict

from robotrial import InputError, compare
from robotrial.comparison.loading import load_run
from robotrial.comparison.steps import steps_in


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


def results(name, solved, n=160, **columns):
    rows = [{"episode_index": i, "success": i in solved, **{k: f(i) for k, f in columns.items()}} for i in range(n)]
    write(f"{name}/episodes.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    return name


@pytest.mark.parametrize(("count", "verdict"), [(2, "not_separated"), (25, "a_better")])
def test_the_protocols_own_counts_however_they_overlap(count, verdict):
    for overlap in range(min(count, 6) + 1):
        start = count - overlap
        (pair,) = compare([results("a", range(count)), results("b", range(start, start + 6))]).pairs
        assert pair.success.verdict == verdict
        assert pair.success.difference == pytest.approx((6 - count) / 160)
        assert len(pair.flipped) == count + 6 - 2 * overlap
        assert (pair.needed is None) == (verdict != "not_separated")


def test_three_runs_get_holm_letters_and_a_curve():
    for name, count in (("checkpoint-3000", 8), ("checkpoint-200", 0), ("checkpoint-10000", 14)):
        results(name, range(count))
    ended = call("compare checkpoint-3000 checkpoint-200 checkpoint-10000 --names mid,low,top --json")
    document = parse_strict(ended.out)
    assert [pair["p_value"] for pair in document["pairs"]] == pytest.approx([2 * 2**-7, 2**-5, 3 * 2**-13])
    assert [run["letters"] for run in document["runs"]] == ["b", "c", "a"]
    assert [point["steps"] for point in document["curve"]] == [200, 3000, 10000]
    assert document["verdict"] == "top is better than each of the other 2 runs."
    assert (ended.status, document["regressions"]) == (0, ["low"])
    assert "The protocol of mid, low and top is unknown" in document["warnings"][0]


def test_repeats_of_a_scene_are_not_counted_as_scenes():
    for name, solved in (("a", 0), ("b", 3)):
        rows = "".join(f"{i},{seed},{int(i < solved)}\n" for i in range(20) for seed in range(5))
        write(f"{name}.csv", "episode_index,policy_seed,success\n" + rows)
    (pair,) = compare(["a.csv", "b.csv"]).pairs
    assert (pair.success.n_scenes, pair.success.p_value) == (20, pytest.approx(0.25))


def test_errors_are_shown_apart():
    crashed = results("b", range(10, 18), n=40, error=lambda i: "timeout" if i < 10 else None)
    comparison = compare([results("a", (), n=40), crashed])
    assert (comparison.runs[1].n_errors, comparison.runs[1].bounds) == (10, (0.2, pytest.approx(0.45)))
    assert comparison.pairs[0].success.n_scenes == 30
    assert comparison.pairs[0].bounds == pytest.approx((0.2, 0.45))
    assert "Worst case" in call("compare a b").out

    results("a", range(10), n=40)
    assert any("could undo the verdict" in warning for warning in compare(["a", "b"]).warnings)


def test_the_protocols_folder_is_read_whole():
    results("a", range(20), n=40, grasped=lambda i: i < 30)
    rows = "".join(f"{i < 20},\"pick, place\",['{'donut/donut_5' if i < 20 else 'jar/Jar023'}']\n" for i in range(40))
    write("a/simulation_results.csv", "success,language,target_mesh_keys\n" + rows)
    write("a/summary.json", json.dumps({"n_episodes": 160, "config": {"MODEL_PATH": "/x/checkpoint-30000"}}))
    comparison = compare(["a", results("b", (), n=40, grasped=lambda i: i < 10)])
    (pair,) = comparison.pairs
    assert comparison.runs[0].steps == 30000
    assert pair.metrics["grasped"].difference == -0.5
    verdicts = {name: effect.verdict for name, effect in pair.breakdown["object"].items()}
    assert verdicts == {"donut/donut_5": "a_better", "jar/Jar023": "not_separated"}
    assert any("n_episodes as 160" in warning for warning in comparison.warnings)

    write("a/simulation_results.csv", "success\n1\n")
    with pytest.raises(InputError, match="disagree"):
        load_run("a")


def test_toyblocks_records_pair_by_their_source_episode():
    def record(index, success, progress):
        flags = {"success_once": 1.0, "success_at_end": success, "partial_progress": progress}
        return {"source_dataset_episode_idx": index, "pddl_goal": f"(goal {index % 2})", **flags}

    nan = float("nan")
    write("a/eval_episodes.json", json.dumps([record(7, 1.0, nan), record(2, 0.0, -3), record(4, 0.0, 0.5)]))
    write(
        "b/eval_episodes.json", json.dumps([record(2, 1.0, 1), record(4, 0, 0), record(7, 1.0, nan), record(4, 0, 1)])
    )
    comparison = compare(["a", "b"])
    assert [flip.episode_index for flip in comparison.pairs[0].flipped] == [2]
    assert comparison.pairs[0].metrics["partial_progress"].difference == 1
    assert list(comparison.breakdown["goal"]) == ["(goal 0)", "(goal 1)"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffEpisode Index;SUCCESS;Partial Progress\r\n\r\n4;TRUE;1\r\n;;\r\n9;FALSE;0,5\r\n",
        'Results\n\n"episode_idx", "success", "partial_progress",\n9.0, no, .5,\n4.0, yes, 1,',
        "episode\tsuccess\tpartial_progress\n4\t1.0\t1\nepisode\tsuccess\tpartial_progress\n9\t0.0\t0.5\n",
    ],
)
def test_tables_as_people_save_them(text):
    rows = load_run(write("a.csv", text)).rows
    assert [(row.episode_index, row.success, row.partial_progress) for row in rows] == [(4, True, 1), (9, False, 0.5)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "episode,success\n1,0.5\n", "line 2: success is '0.5'"),
        ("a.csv", "episode,success\n1.200,1\n", "whole number"),
        ("a.csv", "episode,success\n1,1\n1,0\n", "line 3: episode 1 is listed a second time"),
        ("a.csv", "episode,success\n1,1\n,1\n", "only some trials"),
        ("a.csv", "episode,success\n1,1,0\n", "more cells"),
        ("a.csv", 'success,language\n1,"open\n0,x\n', "not valid CSV"),
        ("a.csv", "success,Success\n1,0\n", "twice"),
        ("a.csv", "reward\n1\n", "no column named success"),
        ("a.csv", "success\n", "no trials"),
        ("a.csv", "episode,success\n1,\n", "no scored trial"),
        ("a.jsonl", '{"success": true}\n{"succ', "line 2 is not valid JSON"),
        ("a.jsonl", '{"reward": 1}', "there is no success"),
        ("a.json", "{}", "not a list"),
        pytest.param("a.json", "[" * 100_000, "not valid JSON", id="deep"),
        ("a.txt", "", "not a file of results"),
    ],
)
def test_unclear_files_are_refused(name, text, message):
    ended = call(f"compare {write(name, text)} {name}")
    assert ended.status == 2
    assert message in ended.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a", "2 to 100 runs"),
        ("a missing", "missing does not exist"),
        ("a b --names x", "Give one for each run"),
        ("a b --names x,x", "given twice"),
        ("a b --label steps=3", "RUN:KEY=VALUE"),
        ("a b --label c:steps=3", "Unknown run 'c'"),
        ("a b --json --markdown", "exclude each other"),
        ("a far.csv --force", "no scored episode in common"),
    ],
)
def test_bad_usage(line, message):
    results("a", ()), results("b", ()), write("far.csv", "episode,success\n1,\n900,1\n")
    ended = call(f"compare {line}")
    assert ended.status == 2
    assert message in ended.err


def test_spacing_does_not_split_a_group():
    rows = load_run(write("a.csv", "success,pddl_goal\n1,(on a b)\n0,(on\xa0a  b)\n")).rows
    assert [row.groups for row in rows] == [{"goal": "(on a b)"}] * 2


def test_names_stay_text_and_apart():
    name = "[red]<b>x|*y"
    results("1/eval", range(9), prompt=lambda i: f"{name} {i % 2}"), results("2/eval", ())
    assert [run.name for run in compare(["1/eval", "2/eval"]).runs] == ["1/eval", "2/eval"]
    line = f"compare 1/eval 2/eval --names '{name},b'"
    assert f"{name} is better than b" in call(line).out
    assert r"| \[red\]\<b\>x\|\*y 0 |" in call(f"{line} --markdown").out


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("base_60k_save5k/checkpoint-60000/", 60000),
        ("python serve.py --num-steps 10 --model from_checkpoint-60000/steps_400000.pt", 400000),
        ("out/checkpoints/030000/pretrained_model", 30000),
        ("ckpt_1.5k", 1500),
        ("serve --base checkpoint-1 --adapter checkpoint-2", None),
        ("checkpoint-3f9a/timesteps_10", None),
    ],
)
def test_steps_in_paths(text, steps):
    assert steps_in([text]) == steps
