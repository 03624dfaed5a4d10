from dataclasses import replace

import numpy as np
import pytest
from support.blocks import scene, started
from support.datasets import STATE, write_dataset

from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.episodes.gain_modes import COMPLIANT, DEFAULT_GAINS, STIFF, TwoModeEpisode
from robotrial.worlds.blocks.physics.cpu import CpuPhysics

PLAIN = scene("(on block_red block_blue)", red=(0.5, 0.2), blue=(0.5, -0.2, 1))


def starting_in(mode):
    return TwoModeEpisode(**vars(PLAIN), pd_mode=mode, other_gains=DEFAULT_GAINS[1 - mode])


def run(episodes, modes, held=0, threads=1):
    """The states after one step for each row of `modes`. `None` sends no ninth column."""
    world, slots = started(episodes, CpuPhysics(len(episodes), threads))
    for _ in range(held):
        world.step(slots, world.hold(slots))
    actions = np.tile([*np.add(workcell.HOME, 0.1), 1], (len(slots), 1))
    for row in modes:
        assert not world.step(slots, actions if row is None else np.column_stack([actions, row]))
    return world.record()


@pytest.mark.parametrize(("start", "value", "held"), [(STIFF, 0.3, 5), (COMPLIANT, 0.7, 10)])
def test_a_switch_holds_still_and_then_moves_under_the_other_gains(start, value, held):
    switched = run([starting_in(start)], [[value], [0.5], [value]])
    np.testing.assert_array_equal(switched, run([replace(PLAIN, gains=DEFAULT_GAINS[1 - start])], [None] * 3, held))
    assert np.abs(switched - run([PLAIN], [None] * 3, held)).max() > 1e-3


def test_the_dead_zone_and_an_arm_with_one_set_of_gains_switch_nothing():
    states = run([starting_in(STIFF), starting_in(COMPLIANT), PLAIN], [[0.31, 0.69, 0], [1, 0, 1]])
    np.testing.assert_array_equal(states, run([PLAIN] * 3, [None] * 2))


def test_switches_do_not_depend_on_the_slot_or_its_company():
    episodes = [starting_in(STIFF), PLAIN, starting_in(COMPLIANT), starting_in(STIFF)]
    modes = np.random.default_rng(0).random((12, 4))
    for slot, states in enumerate(run(episodes, modes, threads=2)):
        np.testing.assert_array_equal(states, run([episodes[slot]], modes[:, [slot]])[0])


def test_a_dataset_gives_the_gains_of_both_modes_or_else_the_defaults(tmp_path):
    def cells(index):
        return {"action.pd_mode": [1.0 - index], STATE + "current_stiffness": [[500.0, 70.0][index]] * 7}

    both, stiff = (DatasetSource(write_dataset(tmp_path / str(count), count, cells=cells)) for count in (2, 1))
    found = [(one.pd_mode, one.gains.stiffness[0], one.other_gains.stiffness[0]) for one in map(both.load, (0, 1))]
    assert found == [(STIFF, 500, 70), (COMPLIANT, 70, 500)]
    assert stiff.load(0).other_gains == DEFAULT_GAINS[COMPLIANT]
