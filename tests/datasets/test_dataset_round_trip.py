"""From the store to a dataset, and through the reader back into the world."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.blocks import play, sampled, started
from support.recordings import record

from robotrial.config.common import ControlMode
from robotrial.core.actor import Actor, Chunk
from robotrial.core.columns import Repeated
from robotrial.datasets import statistics
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.episodes.gain_modes import DEFAULT_GAINS, TwoModeEpisode
from robotrial.worlds.blocks.episodes.precision import as_recorded
from robotrial.worlds.blocks.episodes.sampling import ProblemSource

STEPS = 8


class Flailing(Actor):
    """Its targets pass the joint limits, and it switches gains where the control mode has a column for that."""

    def __init__(self, control_mode, seed):
        self.control_mode = control_mode
        self._random = np.random.default_rng(seed)

    def act(self, world, turn):
        width = len(world.action_space.low) + world.action_space.optional_columns
        actions = self._random.normal(size=(STEPS, len(turn.slots), width)) * 2
        actions[..., 8:] = self._random.random(actions[..., 8:].shape)
        return Chunk(actions)


def rows_of(root):
    return pq.read_table(root / "data/chunk-000/file-000.parquet").to_pydict()


def odd_episode(seed, two_modes):
    random = np.random.default_rng(seed)
    episode = ProblemSource("mix", seed, workcell.ROBOTS[random.choice(list(workcell.ROBOTS))]).load(0)
    first, second, *others = episode.blocks
    wrist = replace(workcell.WRIST_CAMERA, position=(0.03, 0.08, 0.02)) if seed % 2 else workcell.WRIST_CAMERA
    episode = replace(
        episode,
        blocks=(
            replace(first, glyph="7", types=("heavy",)),
            replace(second, glyph=None, color=(0.1, 0.2, 0.3)),
            *others,
        ),
        joints=tuple(workcell.HOME + random.normal(size=7) / 20),
        finger=random.uniform(-0.01, 0.5),
        table_friction=random.uniform(0.2, 1),
        gains=replace(episode.gains, damping=tuple(episode.gains.damping * random.uniform(1, 1.1, 7))),
        cameras=(episode.cameras[0], wrist),
    )
    other = replace(DEFAULT_GAINS[seed % 2], finger_closed=episode.gains.finger_closed)
    return TwoModeEpisode(**vars(episode), pd_mode=seed % 2, other_gains=other) if two_modes else episode


@settings(max_examples=20)
@given(seed=st.integers(0, 10**6), mode=st.sampled_from(get_args(ControlMode)), two_modes=st.booleans())
def test_a_recording_gives_the_episode_back_and_replays_bit_for_bit(seed, mode, two_modes):
    episode = odd_episode(seed, two_modes)
    (trial,) = play([episode], Flailing(mode, seed), episode_length_s=STEPS / 25, collision="off")
    with tempfile.TemporaryDirectory() as folder:
        rows = rows_of(record(folder, [episode], [trial]))
        read = DatasetSource(Path(folder)).load(0)
    expected = as_recorded(episode)
    assert as_recorded(expected) == expected
    assert replace(as_recorded(read), cameras=episode.cameras, expert_seconds=None) == expected
    points = np.array([block.position for block in episode.blocks])
    assert read.cameras[0].project(points) == pytest.approx(episode.cameras[0].project(points), abs=1e-9)
    assert read.cameras[1].in_hand_frame == (episode.cameras[1] == workcell.WRIST_CAMERA)

    gripper = 1 - 2 * np.array(rows["action.gripper_position"])
    in_parts = np.column_stack([rows["action.joint_target"], gripper, rows["action.pd_mode"]])
    actions = np.array(rows["action"])
    has_switched = two_modes and set(rows["action.pd_mode"]) != {episode.pd_mode}
    assert np.array_equal(actions, in_parts[:, : 8 + has_switched])
    changes = np.float32(rows["action.joint_target"]) - np.float32(rows["observation.state.joint_position"])
    assert np.array_equal(rows["action.relative_joint_target"], changes)
    assert rows["action.is_valid"] == [True] * STEPS + [False]
    assert rows["action"][-1] == rows["action"][-2]
    world, slots = started([read])
    states = [world.record()[0]]
    for action in actions[:-1]:
        world.step(slots, action[None])
        states.append(world.record()[0])
    assert np.array_equal(np.float32(states), trial.states)


def test_commands_become_skills_points_and_pddl_actions(tmp_path):
    episodes = [*sampled("stack2", 1), *sampled("unstack", 1)]
    trials = play(episodes)
    rows = rows_of(record(tmp_path, episodes, trials))
    for command in trials[0].record["commands"][:2]:
        assert rows["goal.action"][command["step"]] == command["skill"]
        assert rows["goal.position"][command["step"]] == pytest.approx(command["point"])
    lower, upper, _ = (block.name for block in episodes[0].blocks)
    assert rows["action.high_level_args"][0].startswith(f'["robot", "{upper}", "{lower}", "workspace_table", "o')
    _, middle, top, _ = (block.name for block in episodes[1].blocks)
    second = len(trials[0].states)
    assert rows["action.high_level_args"][second].startswith(f'["robot", "{top}", "{middle}", "workspace_table", "o')
    source = DatasetSource(tmp_path)
    assert [source.load(index).provenance["expert_skill"] for index in (0, 1)] == ["stack", "unstack"]


@given(seed=st.integers(0, 1000), parts=st.integers(1, 4))
def test_statistics_gathered_in_parts_are_those_of_the_whole(seed, parts):
    random = np.random.default_rng(seed)
    gathered = statistics.Statistics()
    whole = []
    for _ in range(parts):
        values = random.normal(3, 1, (300, 2))
        counts = random.integers(1, 100, 300)
        values[1::3, 1] = np.nan
        whole.append(values.repeat(counts, axis=0))
        gathered.add(Repeated(values, counts) if random.random() < 0.5 else whole[-1])
    figures = gathered.to_json()
    whole = np.concatenate(whole)
    assert figures["count"] == [len(whole)]
    for name, function in {"min": np.nanmin, "max": np.nanmax, "mean": np.nanmean, "std": np.nanstd}.items():
        assert figures[name] == pytest.approx(function(whole, axis=0))
    assert figures["q50"] == pytest.approx(np.nanmedian(whole, axis=0), abs=0.1)
