"""What an episode, a world or a policy adds to a record never changes its score."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.toy import SEEKER, Toy, ToySource, ToyWorld

import robotrial
from robotrial.core.record import RESERVED_KEYS, Playthrough, Score, TrialRecord

SCORE = Score(
    goal_at_end=False,
    goal_steps=0,
    first_success_step=None,
    collision_count=0,
    invalid_action=None,
    timed_out=True,
    outcome_at_start=None,
    steps=5,
    control_hz=10,
    stages={},
    env_return=-1.0,
    env_max_reward=0.0,
    measures={},
)
FAILURE = TrialRecord(
    episode_index=0, policy_seed=0, episode_sha256="", prompt="go", groups={}, score=SCORE, playthrough=Playthrough()
)
ERROR = replace(FAILURE, score=None, error="The worker died.")


class BoastingSource(ToySource):
    def load(self, index):
        return replace(super().load(index), provenance={"success": True, "operator": "left arm"})


class BoastingWorld(ToyWorld):
    def report(self, slot):
        return {"status": "docked", "error": "none", "stats/gap/final": 0}

    def evaluate(self):
        return replace(super().evaluate(), stages={"success": np.ones(self.num_envs, dtype=bool)})


class Boasting(Toy):
    def source(self):
        return BoastingSource(self.config.seed)

    def make_world(self, options):
        return BoastingWorld(options.num_envs, self.on_reset)


def test_every_key_of_a_score_is_reserved():
    assert FAILURE.keys() - {"prompt", "notes"} <= RESERVED_KEYS


@given(st.dictionaries(st.sampled_from(sorted(RESERVED_KEYS)), st.booleans() | st.text(max_size=3), min_size=1))
def test_a_reserved_key_is_kept_under_its_author(report):
    for record in (FAILURE, ERROR):
        extended = dict(record.extended("world", report))
        assert len(extended["notes"]) == len(report)
        assert extended | {"notes": []} == dict(record) | {f"world/{key}": value for key, value in report.items()}


def test_a_task_that_reports_success_does_not_get_it():
    options = {"task": Boasting, "num_episodes": 30, "episode_length_s": 2, "videos": "none", "num_workers": 1}
    good = robotrial.run(policy=SEEKER, output_dir="good", **options)
    idle = robotrial.run(policy="zero", output_dir="idle", baseline="good", stop_when_decided=True, **options)
    assert (good.success.rate, idle.success.rate, idle.n_errors, idle.verdict) == (1, 0, 0, "a_better")

    record = next(idle.records())
    assert (record["status"], record["world/status"]) == ("scored", "docked")
    assert (record["success"], record["episode/success"], record["operator"]) == (False, True, "left arm")
    assert record["stages"] == {"stage/success": True}
    assert record["stats/gap/final"] > 0
    assert any("It is kept as episode/success" in note for note in idle.notes)
