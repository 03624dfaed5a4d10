"""The tables that people keep by hand."""

import csv
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import call, parse_strict

from robotrial import InputError, compare
from robotrial.comparison.loading import load_run, load_runs

TICK = "\N{HEAVY CHECK MARK}\N{VARIATION SELECTOR-16}"
CROSS = "\N{CROSS MARK}"


def write(text, name="a.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def tally(path):
    return {
        run.name: dict(Counter((row.groups.get("task"), row.success) for row in run.rows)) for run in load_runs(path)
    }


@pytest.mark.parametrize(
    "text",
    [
        "success\n1\n0\n1\n",
        "success\nsuccess\nfail\nsuccess\n",
        "Result\nsuccess\nfailure\nsuccess\n",
        "Trial #;Success? (y/n);Notes\n1;Y;\n2;n;slipped\n3;y;\nTotal;2;\n",
        f"Result\n\ntrial,outcome\n1,{TICK}\n2,{CROSS}\n3,{TICK}\n",
        "trial,passed,failure_reason\n1,yes,\n2,no,dropped the cube\n3,yes,\n",
        "n,success\n1,1\n2,0\n3,1\n",
        "successes,trials\n2,3\n",
        "# Successes,Failures\n1,1\n1,0\n",
        "success,episodes\n2,3\n",
        "success\n2 of 3\n",
        "success_rate,n\n0.67,3\n",
        "status,success_rate,n\npassed,0.67,3\n",
        "Success (%),trials\n67,3\n",
        "success,successes,trials\n67,2,3\n",
        "success,trials\n1,1\n1,2\n",
        "episode,success,total\n4,1,9\n5,0,9\n6,1,9\n",
        "Success rate (%),rollouts\n66.7,3\n",
    ],
)
def test_two_successes_in_three_trials(text):
    assert tally(write(text)) == {"a": {(None, True): 2, (None, False): 1}}


@pytest.mark.parametrize(
    "text",
    [
        "policy,task,success\nBase,Pick,1\nbase ,pick.,0\nnew,Pick,1\nBase,pour,0\nnew,pour,1\n",
        "Checkpoint,Task,Successes,Trials\nBase,Pick,1,2\nBase,pour,0,1\nBase,Total,1,3\nnew,Pick,1,1\nnew,pour,1,1\n",
        "model,task,score\nBase,Pick,1/2 (50%)\nBase,pour,0/1\nnew,Pick,1 / 1\nnew,pour,1/1\n",
        "Policy,Pick,pour,Overall\nBase,1/2,0/1,1/3\nnew,1/1,1/1,2/2\n",
        "task,Base,new,notes\nPick,1/2,1/1,\npour,0/1,1/1,wet\nAverage,33%,100%,\n",
    ],
)
def test_several_policies_and_tasks_in_one_file(text):
    assert tally(write(text)) == {
        "Base": {("Pick", True): 1, ("Pick", False): 1, ("pour", False): 1},
        "new": {("Pick", True): 1, ("pour", True): 1},
    }
    document = parse_strict(call("compare a.csv --names x,y --json").out)
    assert [(pair["a"], pair["b"], pair["paired"]) for pair in document["pairs"]] == [("x", "y", False)]
    with pytest.raises(InputError, match="several policies, such as Base and new"):
        load_run("a.csv")


_COUNTS = st.tuples(st.integers(0, 4), st.integers(1, 4))


@given(
    st.dictionaries(st.tuples(st.sampled_from(["p, 1", "q;2"]), st.sampled_from("xyz")), _COUNTS, min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from([("1", "0"), ("yes", "no"), ("success", "fail"), (TICK, CROSS)]),
    st.randoms(),
)
def test_counts_and_trials_are_read_alike(counts, delimiter, words, random):
    def save(rows):
        with Path("a.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
        return "a.csv"

    trials = []
    for names, (won, lost) in counts.items():
        trials += [[*names, words[0]]] * won + [[*names, words[1]]] * lost
    random.shuffle(trials)
    listed = tally(save([["policy", "task", "success"], *trials]))
    lines = [[*names, won, won + lost] for names, (won, lost) in counts.items()]
    assert tally(save([["policy", "task", "successes", "trials"], *lines])) == listed
    assert sum(sum(own.values()) for own in listed.values()) == len(trials)


@pytest.mark.parametrize(
    ("column", "cells", "other_cells", "n_scenes"),
    [
        ("trial", "1234", "1234", 0),
        ("episode", "1234", "2143", 4),
        ("episode", "1212", "2121", 4),
        ("Episode #", "1234", "2143", 4),
        ("episode", "1234", "5678", 0),
        ("scene", "abab", "BABA", 4),
        ("scene", "aaaa", "aaaa", 2),
        ("seed", "1234", "2143", 4),
        ("seed", "1234", "5678", 0),
    ],
)
def test_only_a_scene_pairs_trials(column, cells, other_cells, n_scenes):
    for name, own_cells, marks in (("a.csv", cells, "1001"), ("b.csv", other_cells, "0110")):
        lines = [",".join(line) for line in zip("xxyy", own_cells, marks, strict=True)]
        write("\n".join([f"task,{column},success", *lines]), name)
    (pair,) = compare(["a.csv", "b.csv"]).pairs
    assert (pair.success.n_scenes, pair.flipped) == (n_scenes, ())
    assert not compare(["a.csv", "b.csv"], unpaired=True).pairs[0].success.paired


def test_numbers_do_not_pair_episodes_of_other_seeds():
    for name, seed in (("a.csv", 1), ("b.csv", 2)):
        write(f"episode,seed,success\n0,{seed},1\n1,{seed},0\n", name)
    assert not compare(["a.csv", "b.csv"]).pairs[0].success.paired
    assert compare(["a.csv", "a.csv"]).pairs[0].success.n_scenes == 2


def test_a_trial_that_does_not_count_is_an_error():
    run = load_run(write("trial,success,failure_reason\n1,yes,\n2,void,\n3,,\n4,no,timeout\n5,no,too slow\n"))
    assert (run.success.count, run.success.n, run.n_errors) == (1, 2, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("successes,trials\n21,20\n", "line 2: 21 successes are more than 20 trials"),
        ("successes,trials\n1,2000000\n", "over the limit"),
        ("successes,trials\n1,1.000\n", "whole number"),
        ("successes,trials\n,20\n", "successes is blank"),
        ("successes,failures,trials\n1,1,3\n", "are not 3 trials"),
        ("successes\n14\n", "a count as in 14/20"),
        ("task,success\na,14/20\nb,10-Mar\n", "line 3: success is '10-Mar'"),
        ("task,success,n\na,1,10\nb,0,10\n", "may be counts, or the outcome"),
        ("task,successes,trials\na,1,2\n,1,2\n", "line 3: task is blank"),
        ("policy,success\na,1\n,0\n", "line 3: policy is blank"),
        ("success_rate,trials\n0.73,20\n", "no count in 20 trials gives 0.73"),
        ("task,success_rate\na,0.7\n", "a column named trials"),
        (f"trial,success\n1,{TICK}\n2,\n", "line 3: success is blank among ticks"),
        ("n,success\n1,1\n2,0\n3,2\n", "line 4: success is '2'"),
        ("trial,success\n1,x\n", "success is 'x'"),
        ("task,worked\npick,success\npour,fail\n", "no column named success"),
    ],
)
def test_unclear_tables_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        load_runs(write(text))
