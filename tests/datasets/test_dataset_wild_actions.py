"""Trials without a single step, and trials whose actions are as large as a float can be."""

from pathlib import Path
from typing import get_args

import numpy as np
import pyarrow.parquet as pq
import pytest
from support.blocks import play, sampled
from support.commands import call, read_json

import robotrial
from robotrial.config.common import ControlMode
from robotrial.core.actor import Actor, Chunk
from robotrial.core.columns import Columns
from robotrial.core.trial import Job
from robotrial.datasets.writer import write_dataset
from robotrial.outputs.diagnostics.plots import plot_inputs
from robotrial.results.store import Entry, open_store
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.episodes.episode_set import EpisodeSet
from robotrial.worlds.blocks.episodes.gain_modes import DEFAULT_GAINS, STIFF, TwoModeEpisode
from robotrial.worlds.blocks.recordings.columns import BlocksColumns

LARGEST = np.finfo(float).max


class Wild(Actor):
    """Even trials get NaN from the start. The others get the largest numbers, with random signs."""

    def __init__(self, control_mode):
        self.control_mode = control_mode
        self._random = np.random.default_rng(0)

    def act(self, world, turn):
        width = len(world.action_space.low) + world.action_space.optional_columns
        actions = self._random.choice([-LARGEST, LARGEST], size=(1, len(turn.slots), width)).repeat(5, axis=0)
        actions[:, turn.slots % 2 == 0] = np.nan
        return Chunk(actions)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mode", get_args(ControlMode))
def test_wild_trials_are_failures_and_are_written_whole(mode, tmp_path):
    episodes = sampled("stack2", 4)
    episodes[2:] = [TwoModeEpisode(**vars(one), pd_mode=STIFF, other_gains=DEFAULT_GAINS[0]) for one in episodes[2:]]
    trials = play(episodes, Wild(mode), episode_length_s=0.6, collision="off")
    assert [(trial.record["success"], trial.record["episode_len"]) for trial in trials] == [(False, 0), (False, 15)] * 2

    with open_store(tmp_path, write=True, create=True) as store:
        store.add([Entry.of(Job(trial.id, episode, 0), trial) for episode, trial in zip(episodes, trials, strict=True)])
        for columns in (BlocksColumns(), Columns()):
            root = tmp_path / type(columns).__name__
            assert write_dataset(root, store.rollouts, columns, workcell.CONTROL_HZ, {}) == 34
            rows = pq.read_table(root / "data/chunk-000/file-000.parquet").to_pydict()
            assert rows["action.is_valid"] == [False, *[True] * 15, False] * 2
            assert np.isfinite(rows["action"]).all()
            assert np.isfinite(read_json(root / "meta/stats.json")["action"]["std"]).all()
    assert DatasetSource(tmp_path / "BlocksColumns").load(2).pd_mode == STIFF


def test_a_run_without_any_step_has_its_dataset_videos_plots_and_captures():
    run = "run --problem stack2 --policy support.wild_policies:NanAtOnce --num-episodes 1 --num-workers 1"
    ended = call(f"{run} --output-dir run --videos all --video-height 64 --save-diagnostic-plots")
    assert ended.status == 0
    assert "could not" not in ended.err
    assert Path("run/videos/episode_000000_seed_0.mp4").is_file()
    assert Path("run/diagnostics/episode_000000_seed_0_joints.png").is_file()

    info = read_json("run/lerobot_dataset/meta/info.json")
    assert (info["total_episodes"], info["total_frames"]) == (1, 1)
    assert "observation.images.camera:front_camera" in info["features"]
    assert robotrial.verify("run/lerobot_dataset")["ok"]

    assert robotrial.capture("run", "set").num_states == 1
    captured = EpisodeSet(Path("set")).load(0)
    (start,) = sampled("stack2", 1)
    assert np.allclose([block.position for block in captured.blocks], [block.position for block in start.blocks])
    assert captured.gripper_closed is None


def test_the_largest_actions_can_be_plotted():
    assert plot_inputs("", {}, {"actions": np.array([[LARGEST, -LARGEST]])}, {}).startswith(b"\x89PNG")
