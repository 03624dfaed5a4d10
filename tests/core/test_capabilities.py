"""How a task or a world comes to have a capability."""

import pytest
from support.toy import Toy

from robotrial import InputError, RunConfig, Task
from robotrial.core.capabilities import DrawsVideos, HasCameras, HasLevels, HasOracle


class Plain(Task):
    source = Toy.source
    make_world = Toy.make_world


def test_a_task_has_no_capability_by_default():
    task = Plain(RunConfig())
    assert not any(isinstance(task, capability) for capability in (DrawsVideos, HasCameras, HasLevels, HasOracle))
    with pytest.raises(InputError, match="Plain has no oracle"):
        HasOracle.of(task)


def test_a_method_gives_its_capability_and_no_other():
    class Replaying(Plain):
        def draw_trial(self, episode, states, actions):
            return super().draw_trial(episode, states, actions)

    task = Replaying(RunConfig())
    assert list(DrawsVideos.of(task).draw_trial(None, None, None)) == []
    assert not isinstance(task, HasCameras)


def test_a_method_that_is_set_on_the_object_counts_too():
    task = Plain(RunConfig())
    task.make_oracle = lambda: "the oracle"
    assert HasOracle.of(task).make_oracle() == "the oracle"


def test_a_task_that_derives_from_a_capability_must_implement_it_and_is_no_interface():
    class Unfinished(HasOracle, Plain):
        pass

    with pytest.raises(TypeError, match="make_oracle"):
        Unfinished(RunConfig())
    with_oracle = Plain(RunConfig())
    with_oracle.make_oracle = lambda: None
    assert not isinstance(with_oracle, Unfinished)
