"""A range of a problem file changes its own thing alone, and runs from before that rule still resume and compare."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from support.commands import call, read_json

from robotrial.core.protocol import with_later_options
from robotrial.runner.config import RunConfig
from robotrial.runner.plan import make_plan
from robotrial.worlds.blocks.episodes.in_view import is_in_view
from robotrial.worlds.blocks.episodes.sampling import ProblemSource

PROBLEM = """
(define (problem mine) (:domain blocks-tamp) (:objects block_red block_green block_blue block_a - block)
  (:init (on block_a block_blue)) (:goal (on block_red block_green)))
"""
SHIFT = ";camera_shift_range = [-0.1, 0.1]"
SIZES = ";block_size_range = [0.03, 0.05]\n;table_height_range = [-0.05, 0.05]\n"


def scenes(comments, count=40, **options):
    Path("mine.pddl").write_text(comments + PROBLEM)
    source = ProblemSource("mine.pddl", **options)
    return [source.load(index) for index in range(count)]


def places(episode):
    return [(block.position[:2], block.quaternion) for block in episode.blocks]


def is_all_in_view(episode):
    centres = np.array([block.position for block in episode.blocks])
    return is_in_view(centres, episode.edge, episode.cameras[0]).all()


@pytest.mark.parametrize("others", ["", SIZES])
@pytest.mark.parametrize("camera", [SHIFT, ";camera_turn_range = [-0.2, 0.2]"])
def test_a_camera_range_moves_the_camera_alone_and_keeps_the_blocks_in_view(camera, others):
    for plain, episode in zip(scenes(others), scenes(others + camera), strict=True):
        assert episode.content() | {"cameras": None} == plain.content() | {"cameras": None}
        assert episode.cameras[0] != plain.cameras[0]
        assert is_all_in_view(episode)


def test_a_camera_that_cannot_see_all_blocks_moves_none_and_gets_a_note():
    fixed = ";camera_shift_range = [-0.1, -0.1]"
    assert [episode.blocks for episode in scenes("")] == [episode.blocks for episode in scenes(fixed)]
    (note,) = make_plan(RunConfig(problem="mine.pddl", policy="zero", num_episodes=40)).notes
    assert "beyond the edge of its picture" in note


@pytest.mark.parametrize("comment", [*SIZES.splitlines(), ";friction_range = [0.1, 0.9]"])
def test_other_ranges_move_no_block_unless_one_would_leave_the_picture(comment):
    kept = []
    for plain, episode in zip(scenes("", 80), scenes(comment, 80), strict=True):
        unmoved = [(*old.position[:2], new.position[2]) for old, new in zip(plain.blocks, episode.blocks, strict=True)]
        kept.append(is_in_view(np.array(unmoved), episode.edge, episode.cameras[0]).all())
        assert (places(episode) == places(plain)) == kept[-1]
    assert np.mean(kept) > 0.8


def test_blocks_that_no_longer_fit_are_laid_out_for_their_size_and_height():
    for episode in scenes(";block_size_range = [0.09, 0.09]\n;table_height_range = [0.05, 0.05]", 20):
        on_table = np.array([block.position for block in episode.blocks[:3]])
        assert np.linalg.norm(on_table - np.roll(on_table, 1, axis=0), axis=1).min() > 0.09 * np.sqrt(2)
        assert is_all_in_view(episode)


def test_tied_ranges_give_the_scenes_of_the_release():
    tied = [episode.digest() for episode in scenes(SIZES + SHIFT, 3, tied_ranges=True)]
    assert [sha256[:12] for sha256 in tied] == ["6a9d92ce4db8", "1ff32d47fefe", "579210fa1720"]
    assert [episode.provenance["former_episode_sha256"] for episode in scenes(SIZES + SHIFT, 3)] == tied


def test_an_older_run_resumes_on_its_own_scenes_and_is_paired_with_a_new_run():
    tied = [episode.digest() for episode in scenes(SHIFT, 6, tied_ranges=True)]
    run = "run --problem mine.pddl --policy zero --num-episodes 6 --episode-length-s 0.2 --num-workers 1 --videos none"
    assert call(f"{run} --problem-ranges tied --output-dir old").status == 0
    with closing(sqlite3.connect("old/run.sqlite")) as store, store:
        store.execute("UPDATE run SET header = json_remove(header, '$.args.problem_ranges')")
        store.execute("DELETE FROM trials")
        store.execute("DELETE FROM rollouts")

    assert call("resume old").status == 0
    assert [record["episode_sha256"] for record in read_json("old/eval_episodes.json")] == tied

    assert call(f"{run} --baseline old --output-dir new").status == 0
    assert [record["episode_sha256"] for record in read_json("new/eval_episodes.json")] != tied
    compared = call("compare old new")
    assert compared.status == 0
    assert "--problem-ranges tied" in " ".join(compared.out.split())


def test_an_older_run_of_a_built_in_problem_has_no_other_setting_than_a_new_one():
    args = {"problem": "stack2"}
    assert with_later_options(args, {"world": {"name": "blocks"}}) == args


def test_a_range_that_is_read_as_a_comment_gets_a_warning(caplog):
    (episode,) = scenes(";camera_shift_range -0.1 0.1", count=1)
    assert episode == scenes("", count=1)[0]
    assert "write ;camera_shift_range = [low, high]" in caplog.text
