"""A trial goes on from a snapshot, or under another reading of its actions, as if nothing had happened."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from support.blocks import play, sampled, scene, started, varied

from robotrial.config.common import ControlMode
from robotrial.core.capabilities import TakesSnapshots
from robotrial.core.commands import Command
from robotrial.core.world import Sensors, WorldOptions
from robotrial.runner.config import RunConfig
from robotrial.workflows.check_world import snapshots
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.gain_modes import DEFAULT_GAINS, STIFF, TwoModeEpisode
from robotrial.worlds.blocks.episodes.shove import Push, Shove
from robotrial.worlds.blocks.exact_world import ExactBlocksWorld
from robotrial.worlds.blocks.physics.cpu import CpuPhysics
from robotrial.worlds.blocks.recovery.states import episode_at
from robotrial.worlds.registry import open_task

STATE = Sensors(cameras=False, state=True)
STACK = "(on block_red block_blue)"
CROWDED = scene(STACK, red=(0.5, 0.1), blue=(0.5, -0.1), green=(0.5, -0.03), cyan=(0.5, -0.03, 1))
LARGE = scene("(on block_a block_b)", 0.03, **{name: (0.4, 0.07 * row - 0.2) for row, name in enumerate("abcdefg")})


def two_modes(episode):
    return TwoModeEpisode(**vars(episode), pd_mode=STIFF, other_gains=DEFAULT_GAINS[0])


def shown(world, slot):
    """All that the world shows of a slot."""
    values = snapshots.record_snapshot(world, slot) | snapshots.evaluation_snapshot(world.evaluate(), slot)
    values |= snapshots.observation_snapshot(world, slot, STATE) | snapshots.report_snapshot(world, slot)
    return values | {"hold": world.hold(np.array([slot])), "settling": np.array(world.is_settling(slot))}


def advance(world, slot, script, step, others=()):
    """Play one step of a script, while the other slots move too."""
    _, actions, commands = script
    if step in commands:
        world.announce(slot, commands[step], anew=True)
    slots = np.array([slot, *others])
    assert not world.step(slots, np.tile(actions[step], (len(slots), 1)))


def script_of(episode, trial):
    """The episode, the actions and the commands by step, with which the oracle has played a trial."""
    commands = {
        entry["step"]: Command(entry["skill"], tuple(entry["point"]))
        for entry in trial.record["commands"]
        if entry.get("point")
    }
    return episode, trial.actions, commands


@pytest.fixture(scope="module")
def scripts():
    stack = sampled("stack2", 1)[0]
    episodes = [stack, varied(stack, "shove=1"), CROWDED]
    trials = play(episodes, episode_length_s=5)
    oracle, shoved, (_, actions, commands) = map(script_of, episodes, trials)
    highest = int(trials[2].states[:, 20].argmax())

    dropping = actions.copy()
    dropping[highest:, 7] = 1
    sweeping = actions.copy()
    sweeping[25:, 0] -= np.linspace(0, 2, len(actions) - 25).clip(max=0.5)
    modes = np.repeat(np.random.default_rng(0).random(len(actions)), 6)[: len(actions)]
    captured = episode_at(CROWDED, trials[2].states, actions, highest)
    falling = replace(captured.blocks[3], position=(0.62, 0.2, 0.4))
    captured = replace(captured, blocks=(*captured.blocks[:3], falling), gripper_closed=False)
    return {
        "oracle": oracle,
        "shoved": shoved,
        "scattered": (replace(CROWDED, shove=Shove((Push("block_blue", (0, 1.6)),), latest_step=2)), actions, {}),
        "dropping": (CROWDED, dropping, commands),
        "sweeping": (CROWDED, sweeping, {}),
        "switching": (two_modes(CROWDED), np.column_stack([actions, modes]), {}),
        "captured": (captured, dropping[highest:], {}),
    }


@pytest.mark.parametrize(
    ("name", "event"),
    [
        ("oracle", "sub_goal_success_place"),
        ("shoved", "shove_step"),
        ("scattered", "shove_step"),
        ("dropping", "drop_step"),
        ("sweeping", "collision_step"),
        ("switching", None),
        ("captured", None),
    ],
)
def test_a_restored_trial_goes_on_bit_for_bit(scripts, name, event):
    script = episode, actions, _ = scripts[name]
    rng = np.random.default_rng(list(name.encode()))
    world = ExactBlocksWorld(CpuPhysics(3, 1))
    world.reset(np.array([1]), [episode])
    expected = [shown(world, 1)]
    saved = [world.snapshot(1)]
    for step in range(len(actions)):
        advance(world, 1, script, step)
        expected.append(shown(world, 1))
        saved.append(world.snapshot(1))
    assert event is None or world.report(1)[event]

    neighbours = [LARGE, two_modes(CROWDED), scripts["shoved"][0], scripts["captured"][0]]
    firsts = [2, 15, *rng.integers(len(actions), size=9).tolist()]
    for round_number, first in enumerate([*firsts, firsts[2]]):
        slot, *others = rng.permutation(3).tolist()
        world.reset(np.array(others), [neighbours[(round_number + offset) % 4] for offset in (0, 1)])
        world.reset(np.array([slot]), [episode])
        world.restore_snapshot(slot, saved[first])
        assert snapshots.difference(expected[first], shown(world, slot), 0) is None, first

        last = len(actions) if round_number < 3 else min(first + 8, len(actions))
        for step in range(first, last):
            advance(world, slot, script, step, others)
            if step < first + 2 or step == last - 1:
                assert snapshots.difference(expected[step + 1], shown(world, slot), 0) is None, (first, step)


def test_state_that_is_added_later_is_saved_or_refused():
    world, _ = started([CROWDED, CROWDED])
    world._judge.settling.counts = np.array([7, 0])
    world.restore_snapshot(1, world.snapshot(0))
    assert world._judge.settling.counts.tolist() == [7, 7]

    world._judge.settling.counts = [7, 0]
    with pytest.raises(TypeError, match=r"Settling\.counts cannot go into a snapshot"):
        world.snapshot(0)


def test_what_cannot_be_restored_is_refused():
    world = ExactBlocksWorld(CpuPhysics(3, 1))
    world.reset(np.array([0, 1]), [CROWDED, replace(CROWDED, block_friction=0.1)])
    with pytest.raises(ValueError, match="not been reset to the snapshot's episode"):
        world.restore_snapshot(1, world.snapshot(0))
    with pytest.raises(ValueError, match="Slot 2 is empty"):
        world.snapshot(2)


@pytest.mark.parametrize(("physics", "is_offered"), [("cpu", True), ("gpu", False)])
def test_only_the_exact_physics_offers_snapshots(physics, is_offered):
    task = open_task(RunConfig(problem="stack2", physics=physics))
    assert isinstance(task.make_world(WorldOptions(num_envs=1)), TakesSnapshots) == task.repeats == is_offered


@pytest.mark.parametrize("mode", get_args(ControlMode))
@pytest.mark.parametrize("switches", [False, True])
def test_actions_of_another_control_mode_play_as_in_a_world_of_that_mode(mode, switches):
    native, slots = started([two_modes(CROWDED)], control_mode=mode)
    borrowed, _ = started([two_modes(CROWDED)])
    own_space = borrowed.action_space
    space = native.action_space
    rng = np.random.default_rng(0)
    for _ in range(12):
        action = native.hold(slots) + 0.05 * rng.uniform(space.low, space.high)
        action[:, 7:] = rng.choice([-1, 1])
        if switches and space.optional_columns:
            action = np.column_stack([action, rng.random(1)])
        native.step(slots, action)
        with borrowed.reading_actions_as(mode):
            borrowed.step(slots, action)
            assert snapshots.difference(shown(native, 0), shown(borrowed, 0), 0) is None

    assert borrowed.action_space.description == own_space.description
    targets = native.observe(slots, STATE)["agent"]["joint_targets"]
    np.testing.assert_array_equal(borrowed.hold(slots)[:, :7], targets[:, :7])
    for _ in range(40):
        borrowed.step(slots, np.array([[*workcell.HOME, 1]]))
    np.testing.assert_allclose(borrowed.state.joint_pos[0, :7], workcell.HOME, atol=0.01)
