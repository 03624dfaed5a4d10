"""What a policy that looks back is sent: the observations of consecutive steps, and the key of its slot."""

import numpy as np
import pytest
from support.remembering import SPEED, Historian, SlotKeeper
from support.toy import STEP, TOY, ToySource

import robotrial

TOY_RUN = {"task": TOY, "num_episodes": 5, "episode_length_s": 1.2, "videos": "none", "save_lerobot": False}


@pytest.mark.parametrize(("history_steps", "chunk_size"), [(1, 3), (2, 5), (5, 3), (3, 1)])
def test_a_history_is_of_consecutive_steps_and_begins_with_the_first_repeated(history_steps, chunk_size):
    policy = Historian(history_steps, chunk_size)
    robotrial.run(policy=policy, num_workers=1, num_envs=2, seed=0, **TOY_RUN)

    for index in range(5):
        target = ToySource(0).load(index).target[0]
        for step in range(0, 12, chunk_size):
            seen_steps = np.arange(step - history_steps + 1, step + 1).clip(0)
            np.testing.assert_allclose(policy.offsets[index, step], target - seen_steps * SPEED * STEP)


def test_the_slots_of_two_workers_have_keys_of_their_own():
    policy = SlotKeeper()
    robotrial.run(policy=policy, num_workers=2, num_envs=2, **TOY_RUN | {"num_episodes": 12})

    played = [trial_id for trials in policy.trials_by_slot.values() for trial_id in trials]
    assert set(range(12)) <= set(played)
    assert policy.mix_ups == 0
