"""The moment of failure in the blocks world, and the starts that are captured just before it."""

import pytest
from support.chance_curves import holds
from support.commands import call, read_json
from support.planted_moments import FUMBLER

import robotrial

FATAL_STEP = 90
QUICK = {"num_workers": 1, "videos": "none"}
pytestmark = pytest.mark.xdist_group("blocks_moments")


@pytest.fixture(scope="module")
def diagnosis(tmp_path_factory):
    """Its actions are relative, and the oracle's are not."""
    folder = tmp_path_factory.mktemp("fumbled")
    policy = {"policy": FUMBLER, "policy_args": {"fatal_step": FATAL_STEP, "relative": True}}
    robotrial.run(problem="stack2", num_episodes=8, episode_length_s=8, output_dir=folder, **policy, **QUICK)
    return robotrial.diagnose(folder)


def failures(diagnosis):
    return [case for case in diagnosis.trials if case.blame]


def test_a_slip_is_bracketed_and_the_oracle_can_still_win(diagnosis):
    assert len(failures(diagnosis)) == 3
    for case in failures(diagnosis):
        assert holds(case.lost_between, FATAL_STEP)
        assert case.moment.repeats
        assert case.moment.is_recoverable
    assert "are decided while the gripper opens" in diagnosis.verdict
    assert diagnosis.moments.n_branches <= 60 * 3


def test_the_states_before_the_moments_are_starts_for_run_and_recover(diagnosis):
    run_folder = diagnosis.runs["as_is"].folder
    assert call(f"capture {run_folder} --at lost --output-dir starts").status == 0
    assert call(f"capture {diagnosis.folder} --at lost --output-dir same").status == 0
    (file,) = [path.name for path in robotrial.capture(run_folder, "third", at="LOST").folder.iterdir()]
    starts = read_json(f"starts/{file}")
    assert starts == read_json(f"same/{file}")

    origins = [state["origin"] for state in starts["states"]]
    wanted = [(case.episode_index, case.lost_between[0]) for case in failures(diagnosis)]
    assert [(origin["episode_index"], origin["step"]) for origin in origins] == wanted

    assert robotrial.run(episode_set="starts", policy="oracle", output_dir="again", **QUICK).success.count == 3
    recovered = call("recover starts --no-cameras --output-dir recoveries --num-workers 1")
    assert recovered.status == 0, recovered.err
    assert read_json("recoveries/meta/info.json")["total_episodes"] == 3


def test_a_run_without_a_diagnosis_has_no_moments_to_capture(tmp_path):
    robotrial.run(problem="stack2", policy="zero", num_episodes=1, episode_length_s=0.2, output_dir="run", **QUICK)
    with pytest.raises(robotrial.InputError, match="Make one with: robotrial diagnose"):
        robotrial.capture("run", "starts", at="lost")

    robotrial.diagnose("run")
    with pytest.raises(robotrial.InputError, match="1 were lost from the start"):
        robotrial.capture("run", "starts", at="lost")
    assert not (tmp_path / "starts").exists()
