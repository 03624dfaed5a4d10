"""The dataset columns of robosuite's worlds, which need no simulator."""

from types import SimpleNamespace

import numpy as np

from robotrial.worlds.robosuite.columns import RobosuiteColumns


def rollout(steps, success):
    return SimpleNamespace(states=np.zeros((steps + 1, 3)), actions=np.zeros((steps, 2)), record={"success": success})


def test_a_trial_without_a_step_leaves_the_rows_of_the_others_alone():
    columns = RobosuiteColumns().build([rollout(0, False), rollout(2, True), rollout(0, False), rollout(1, True)])
    assert columns["next.done"].tolist() == [1, 0, 1, 0, 1, 1, 0]
    assert columns["next.reward"].tolist() == [0, 0, 1, 0, 0, 1, 0]
