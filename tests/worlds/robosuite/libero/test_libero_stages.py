"""From a goal and the readings of a scene to stages and causes. No simulator is needed."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotrial.results.causes import failure_cause, lost_before
from robotrial.worlds.robosuite.libero.goal import find_subtasks
from robotrial.worlds.robosuite.libero.scene import JointReading, ObjectReading, Reading
from robotrial.worlds.robosuite.libero.stages import STAGES, StageTracker

OBJECTS = ("soup", "butter", "milk")
JOINTS = ("top", "middle", "knob", "door")
TWO_OBJECTS = "in soup basket, in butter basket"
STOVE = "turnon stove, on soup burner"
DRAWER = "close top_drawer, in soup top_drawer"
GOALS = [
    TWO_OBJECTS,
    STOVE,
    DRAWER,
    "in soup oven_inside",
    "open middle_drawer",
    "close top_drawer, open middle_drawer",
]
CARRYING = "reached grasped lifted placed"
SECOND = " ".join(f"{stage}_second_object" for stage in CARRYING.split())

NEAR = {"is_reached": True}
GRASPED = NEAR | {"is_grasped": True}
LIFTED = GRASPED | {"is_lifted": True, "height": 0.1}
FALLING = {"is_falling": True, "height": 0.05}
OPENED = NEAR | {"is_open": True, "is_moved": True}


class Trial:
    """A tracker that is fed by hand. A step names the conjuncts that hold, and each thing that is not at rest."""

    def __init__(self, goal, holding=(), open_joints=(), instruction="put"):
        self._goal = [conjunct.split() for conjunct in goal.split(", ")]
        env = SimpleNamespace(
            parsed_problem={"goal_state": self._goal, "language_instruction": [instruction]},
            objects_dict=dict.fromkeys(OBJECTS),
            fixtures_dict={
                "cabinet": SimpleNamespace(joints=["top", "middle"]),
                "stove": SimpleNamespace(joints=["knob"]),
                "oven": SimpleNamespace(joints=["door"]),
            },
            object_sites_dict={
                "top_drawer": SimpleNamespace(joints=["top"], parent_name="cabinet"),
                "middle_drawer": SimpleNamespace(joints=["middle"], parent_name="cabinet"),
                "burner": SimpleNamespace(joints=[], parent_name="stove"),
                "oven_inside": SimpleNamespace(joints=[], parent_name="oven"),
                "basket": SimpleNamespace(joints=[], parent_name="basket_1"),
            },
        )
        start = self._reading(holding, {})
        self.tracker = StageTracker(find_subtasks(env, start.conjuncts, set(open_joints)), start)

    def step(self, *holding, **things):
        self.tracker.advance(self._reading(holding, things))
        return self

    def record(self):
        keys = {"success": False, "stages": self.tracker.stages(), "missed_stage": self.tracker.missed_stage()}
        return keys | self.tracker.mishaps()

    def cause(self):
        return failure_cause(self.record())

    def _reading(self, holding, things):
        conjuncts = tuple(index in holding for index in range(len(self._goal)))
        objects = {name: ObjectReading(**{"height": 0.0} | things.get(name, {})) for name in OBJECTS}
        joints = {name: JointReading(is_slide=name in JOINTS[:2], **things.get(name, {})) for name in JOINTS}
        return Reading(conjuncts, objects, joints)


@pytest.mark.parametrize(
    ("trial", "stages"),
    [
        (Trial(TWO_OBJECTS), f"{CARRYING} {SECOND}"),
        (Trial(TWO_OBJECTS, holding=[0]), CARRYING),
        (Trial(STOVE), f"reached_knob turned_on {CARRYING}"),
        (Trial(STOVE, holding=[0]), CARRYING),
        (Trial(DRAWER, open_joints=["top"]), f"{CARRYING} closed"),
        (Trial("in soup top_drawer"), f"reached_drawer opened {CARRYING}"),
        (Trial("open top_drawer, in soup top_drawer"), f"reached_drawer opened {CARRYING}"),
        (Trial("in soup oven_inside"), f"reached_door opened {CARRYING}"),
        (Trial("close oven"), "reached_door closed"),
        (Trial("turnoff stove"), "reached_knob turned_off"),
        (Trial("on soup burner", instruction="push"), "reached pushed placed"),
    ],
)
def test_a_goal_gives_the_stages_that_are_left_to_do(trial, stages):
    assert list(trial.tracker.stages()) == stages.split()


def test_a_subtask_that_was_skipped_is_the_cause_although_a_later_one_was_done():
    trial = Trial(STOVE).step(soup=LIFTED).step(1)
    assert trial.cause() == "never reached knob"
    assert lost_before(trial.record()) == "reached_knob"
    assert Trial(STOVE).step(0, knob=NEAR).cause() == "never reached"


def test_an_object_that_is_shoved_to_its_place_needs_no_grasp():
    trial = Trial(TWO_OBJECTS).step(0, soup=NEAR)
    assert not trial.tracker.stages()["grasped"]
    assert trial.cause() == "never reached second object"


def test_a_drawer_is_open_enough_if_the_object_went_in():
    assert Trial("in soup top_drawer").step(soup=LIFTED).cause() == "never reached drawer"
    assert Trial("in soup top_drawer").step(top=OPENED).cause() == "never reached"
    assert Trial("in soup top_drawer").step(0, soup=LIFTED).tracker.stages()["opened"]


def test_a_fall_is_a_drop_only_if_it_misses_and_is_not_made_good():
    def fallen():
        return Trial(TWO_OBJECTS).step(soup=LIFTED).step(soup=FALLING)

    assert (fallen().cause(), fallen().record()["drop_step"]) == ("dropped", 2)
    assert fallen().step(0).cause() == "never reached second object"
    assert fallen().step(soup=LIFTED).cause() == "never placed"
    assert Trial(TWO_OBJECTS).step(soup=FALLING | {"height": -0.5}).cause() == "never reached"


def test_an_object_that_falls_after_it_was_set_down_has_toppled():
    def set_down():
        return Trial(TWO_OBJECTS).step(soup=LIFTED).step(soup={"height": 0.095, "is_supported": True})

    toppled = set_down().step(soup=FALLING).step(soup={"is_supported": True})
    assert (toppled.cause(), toppled.record()["dropped"], toppled.record()["drop_step"]) == ("toppled", True, 3)
    assert set_down().step(soup=LIFTED).step(soup=FALLING).step(soup={"is_supported": True}).cause() == "dropped"
    dragged_off = Trial(TWO_OBJECTS).step(soup=GRASPED | {"height": 0.1, "is_supported": True}).step(soup=FALLING)
    assert dragged_off.cause() == "dropped"


def test_the_wrong_object_is_the_cause_until_the_trial_turns_to_all_that_is_left():
    def mistaken():
        return Trial(TWO_OBJECTS).step(milk=LIFTED).step(milk=FALLING)

    assert (mistaken().cause(), mistaken().record()["wrong_object"]) == ("took the wrong object", "milk")
    assert mistaken().step(soup=LIFTED).step(0).cause() == "took the wrong object"
    assert mistaken().step(soup=LIFTED).step(0).step(0, butter=LIFTED).cause() == "never placed second object"
    assert Trial(TWO_OBJECTS).step(milk=GRASPED).cause() == "never reached"


def test_the_earlier_of_a_drop_and_a_wrong_object_is_the_cause():
    assert Trial(TWO_OBJECTS).step(soup=LIFTED).step(soup=FALLING).step(milk=LIFTED).cause() == "dropped"
    assert Trial(TWO_OBJECTS).step(milk=LIFTED).step(soup=LIFTED).step(soup=FALLING).cause() == "took the wrong object"


def test_what_comes_along_with_the_right_object_is_no_mistake():
    assert Trial("in soup basket").step(soup=LIFTED).step(soup=LIFTED, milk=LIFTED).cause() == "never placed"


def test_an_object_that_was_cleared_away_is_not_why_a_drawer_stayed_open():
    trial = Trial(DRAWER, open_joints=["top"]).step(milk=LIFTED).step(soup=LIFTED).step(1)
    assert trial.cause() == "never closed"


def test_another_drawer_is_wrong_only_in_a_task_about_a_drawer():
    assert Trial("open middle_drawer").step(top=OPENED).cause() == "took the wrong object"
    assert Trial("in soup basket").step(top=OPENED).cause() == "never reached"


def test_a_part_of_the_goal_that_no_longer_holds_is_the_cause():
    assert Trial(STOVE, holding=[0]).step(0, soup=LIFTED).step(1).cause() == "undid part of the goal"
    assert Trial(TWO_OBJECTS).step(0).step(1).cause() == "undid part of the goal"


@pytest.mark.parametrize("missed_stage", [None, "flew", ["lifted"]])
def test_a_missed_stage_that_is_none_of_the_records_is_ignored(missed_stage):
    assert lost_before({"stages": {"grasped": True, "lifted": False}, "missed_stage": missed_stage}) == "lifted"


THINGS = st.fixed_dictionaries(
    {name: st.sampled_from([{}, {}, NEAR, GRASPED, LIFTED, FALLING]) for name in OBJECTS}
    | {name: st.sampled_from([{}, {}, NEAR, OPENED]) for name in JOINTS}
)
STEPS = st.lists(st.tuples(st.sets(st.integers(0, 1)), THINGS), min_size=1, max_size=6)


@given(st.sampled_from(GOALS), STEPS)
def test_stages_are_only_gained_and_every_failure_is_explained(goal, steps):
    trial = Trial(goal)
    before = trial.tracker.stages()
    for holding, things in steps:
        stages = trial.step(*holding, **things).tracker.stages()
        assert list(stages) == list(before) == sorted(stages, key=STAGES.index)
        assert all(stages[name] for name in before if before[name])
        before = stages

        record = trial.record()
        assert not stages.get(record["missed_stage"])
        if all(trial.tracker.reading.conjuncts):
            assert not any(record[key] for key in ("missed_stage", "dropped", "wrong_object", "goal_part_undone"))
        else:
            assert trial.cause() not in ("timed out", "stopped short")


@given(STEPS)
def test_the_order_of_two_objects_does_not_matter(steps):
    trial = Trial(TWO_OBJECTS)
    swapped = Trial(TWO_OBJECTS)
    for holding, things in steps:
        trial.step(*holding, **things)
        swapped.step(*{1 - index for index in holding}, **things | {"soup": things["butter"], "butter": things["soup"]})
    assert trial.cause() == swapped.cause()
