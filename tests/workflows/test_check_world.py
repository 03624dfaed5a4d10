import pytest
from support import flawed_worlds
from support.commands import call
from support.toy import TOY

import robotrial


@pytest.mark.parametrize(
    "options",
    [
        {"task": TOY},
        {"task": flawed_worlds.task_of(flawed_worlds.Sound)},
        {"task": flawed_worlds.task_of(flawed_worlds.HasNoBounds)},
        {"task": "support.gym_envs:Reach-v0", "obs_mode": "rgb"},
        {"task": "support.gym_envs:Nested-v0"},
        {"problem": "stack2", "image_size": "16x16", "steps": 3},
    ],
    ids=["toy", "sound", "unbounded", "gym", "nested", "blocks"],
)
def test_sound_worlds_pass(options):
    assert robotrial.check_world(**options).failures == {}


def test_snapshots_are_checked_where_they_are_offered():
    saving = flawed_worlds.task_of(flawed_worlds.Saves)
    assert robotrial.check_world(saving).findings["snapshots restore"] is None
    assert "snapshots restore" not in robotrial.check_world(TOY).findings


@pytest.mark.parametrize(
    ("world", "check", "finding", "alone"),
    [
        ("Unseeded", "resets repeat", "At step 0, record differs", False),
        ("KeepsVelocity", "earlier episodes do not leak", "At step 1", True),
        ("SharesActions", "other slots do not leak", "At step 1", True),
        ("ResetsAllVelocities", "other slots do not leak", "At step 11", True),
        ("FeelsBatchSize", "batch size does not matter", "record differs", True),
        ("FeelsSlot", "slot position does not matter", "record differs", True),
        ("StepsAll", "only the chosen slots step", "not stepped", True),
        ("StaleFrame", "the first frame is fresh", "after another episode, observation.image", False),
        ("BlankFrame", "the first frame is fresh", "is blank", True),
        ("DefaultFrame", "the first frame is fresh", "the same at the start of two episodes", True),
        ("CountsInEvaluate", "evaluate() changes nothing", "evaluation.stats.held", False),
        ("SettlesInObserve", "observe() changes nothing", "record differs", True),
        ("ObservesAll", "shapes", "one row for each of the 2 slots", False),
        ("IgnoresWhichSlots", "shapes", "observed alone", False),
        ("ScoreAsSuccess", "shapes", "not bool", True),
        ("SavesNoVelocity", "snapshots restore", "another slot changes the episode. At step 11, record", True),
        ("SavesViews", "snapshots restore", "At step 10, record", True),
        ("UsesUpSnapshots", "snapshots restore", "A second restore", True),
        ("RestoresAll", "snapshots restore", "a slot that was not restored", True),
        ("SavesNoCount", "snapshots restore", "At step 20, report.steps", True),
    ],
)
def test_each_planted_fault_is_caught(world, check, finding, alone):
    failures = robotrial.check_world(flawed_worlds.task_of(getattr(flawed_worlds, world))).failures
    assert finding in failures[check]
    assert not alone or list(failures) == [check]


@pytest.mark.parametrize(
    ("flags", "status", "said"),
    [
        ("--task support.flawed_worlds:NoisyTask", 1, "failed"),
        ("--task support.flawed_worlds:NoisyTask --tolerance 1e-3", 0, "Checks passed: 10 of 10."),
        ("--task support.flawed_worlds:RaisingTask", 1, "[qpos]"),
        ("""--task support.gym_envs:Reach-v0 --task-args '{"unseeded": true}'""", 1, "failed"),
        ("--task CartPole-v1 --steps 100", 2, "no key 'success'"),
        (f"--task {TOY} --tolerance nan", 2, "--tolerance is nan"),
        (f"--task {TOY} --steps 0", 2, "--steps is 0"),
    ],
)
def test_the_command(flags, status, said):
    ended = call(f"check-world {flags}")
    assert (ended.status, said in ended.out + ended.err) == (status, True), ended
