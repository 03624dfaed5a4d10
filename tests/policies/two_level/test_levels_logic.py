"""When each level is asked and when a trial ends, in the blocks world without cameras."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support.blocks import play, sampled, scene
from support.blocksworld import episode_of, text_of

from robotrial import BasePolicy, Command, HighLevel
from robotrial.core.commands import DONE, SKILLS, UNPARSED, parse_command
from robotrial.goals.english import to_english
from robotrial.goals.syntax import parse_goal
from robotrial.helpers import nested
from robotrial.helpers.errors import InputError
from robotrial.policies.choice import make_actor
from robotrial.policies.two_level.latency import Latency
from robotrial.runner.config import RunConfig
from robotrial.worlds.blocks.task import BlocksTask

PICK, PLACE = "pick <300, 200>", "place <340, 180>"
STOP = [1, 1, 1, 0, -1, 1, 1, 1, 1, 1]


class Low(BasePolicy):
    """It turns the base. `modes` has the ninth column of each chunk, and the last is repeated."""

    kind, modes, seen = None, None, None

    @property
    def metadata(self):
        return {"obs_mode": "state", "takes_commands": True, "action_dim8": self.kind}

    def infer(self, obs):
        self.seen.append(obs)
        actions = np.ones((10, len(obs["prompt"]), 9))
        actions[..., :7] = obs["agent"]["joint_pos"][:, :7]
        actions[..., 0] += 0.002 * np.arange(1, 11)[:, None]
        actions[..., 8] = np.array(self.modes[min(len(self.seen), len(self.modes)) - 1])[:, None]
        return {"actions": actions}


class High(BasePolicy):
    answers, seen = None, None

    @property
    def metadata(self):
        return {"obs_mode": "state"}

    def infer(self, obs):
        self.seen.append(obs)
        answer = self.answers[min(len(self.seen), len(self.answers)) - 1]
        return answer if isinstance(answer, dict) else {"hl_model_text": [answer] * len(obs["hl_goal"])}


class Advised(HighLevel):
    """The oracle's commands, as a model would give them: it is capped, and it must say done."""

    def __init__(self):
        self._oracle = BlocksTask(RunConfig(problem="stack2")).make_high_oracle()

    def command(self, world, turn):
        return [parse_command(str(command)) for command in self._oracle.command(world, turn)]


def trial(answers=(PICK,), kind=None, modes=([1] * 10,), count=1, **options):
    High.answers, High.seen, Low.kind, Low.modes, Low.seen = answers, [], kind, modes, []
    options = {"high_level": f"{__name__}:High", "episode_length_s": 2} | options
    return play(sampled("stack2", count), f"{__name__}:Low", **options)[0]


def prompts():
    return [obs["prompt"][0] for obs in Low.seen]


def test_the_low_level_keeps_to_the_last_motion_through_nonsense_and_one_step_of_done():
    record = trial(["hm", PICK, "what?", PLACE, "Done."]).record
    assert prompts() == ["", "pick", "pick", "place", "place"]
    assert np.isnan(Low.seen[0]["command"]["point"]).all()
    assert Low.seen[2]["command"]["point"].tolist() == [[300, 200]]
    assert [obs["hl_prev_action"] for obs in High.seen] == [[""], ["hm"], [PICK], ["what?"], [PLACE]]
    assert (record["episode_len"], record["hl_done"], record["hl_unparsed"]) == (41, True, 2)
    assert (record["success"], record["error"]) == (False, None)
    assert record["hl_answers"][2] == {"step": 20, "skill": UNPARSED, "point": None, "answer": "what?"}


def test_done_does_not_end_a_trial_that_runs_to_the_horizon():
    assert trial([PICK, "done"], episode_end="horizon").record["episode_len"] == 50


@pytest.mark.parametrize(
    ("interval", "delay", "asked", "heard"),
    [
        (0, 0, [0, 10, 20, 30, 40], 1),
        (500, 0, [0, 20, 40], 2),
        (0, 500, [0, 10, 20, 30, 40], 3),
        (800, 1, [0, 20, 40], 3),
    ],
)
def test_latency_thins_out_the_calls_and_ages_the_commands(interval, delay, asked, heard):
    record = trial([PICK, PLACE], hl_update_interval_ms=interval, estimated_hl_inference_time_ms=delay).record
    assert [answer["step"] for answer in record["hl_answers"]] == asked
    assert prompts() == ["pick"] * heard + ["place"] * (5 - heard)


@given(st.integers(0, 2**62))
def test_jitter_follows_the_seed_and_keeps_to_its_bounds(seed):
    def due():
        latency = Latency(RunConfig(hl_update_interval_ms=400, hl_update_interval_jitter_ms=100))
        latency.send(Command(DONE), 0, seed)
        return next(time for time in range(1000) if latency.is_due(time))

    assert 300 <= due() == due() <= 500


def test_play_mode_holds_the_arm_from_the_stop_and_echoes_the_mode():
    played = trial(kind="play_mode", modes=[[1] * 9 + [0], STOP, [1] * 10], episode_length_s=1.2)
    assert [obs["agent"]["mode"].item() for obs in Low.seen] == [1, 0, 1]
    assert_array_equal(played.actions[14:20], [played.actions[13]] * 6)
    assert played.actions[13, 0] > played.actions[12, 0]
    assert (played.record["ll_skill_stops"], played.record["ll_hold_steps"]) == (1, 6)
    assert played.record["ll_pause_steps"] == 1 + STOP[: STOP.index(-1)].count(0)


def test_pd_mode_is_echoed_and_reaches_the_world():
    played = trial(kind="pd_mode", modes=[[0] * 10, [1] * 10], episode_length_s=1.2)
    assert [obs["agent"]["mode"].item() for obs in Low.seen] == [1, 0, 1]
    assert played.actions[:, 8].tolist() == [0] * 10 + [1] * 20


def test_async_hl_asks_at_the_start_and_after_each_stop():
    record = trial([PICK, PLACE], "play_mode", [[1] * 10, STOP, [1] * 10], async_hl=True).record
    assert [answer["step"] for answer in record["hl_answers"]] == [0, 20]
    assert prompts() == ["pick"] * 2 + ["place"] * 3


@pytest.mark.parametrize(("modes", "steps"), [([[1] * 10], 35), ([[1] * 10, [1] * 10, STOP], 30)])
def test_ll_done_waits_for_the_stop_but_at_most_25_steps(modes, steps):
    assert trial([PICK, "done"], "play_mode", modes, episode_end="ll_done").record["episode_len"] == steps


def test_ll_done_without_a_high_level_ends_at_the_first_stop():
    record = trial(kind="play_mode", modes=[[1] * 10, STOP], high_level="none", episode_end="ll_done").record
    assert record["episode_len"] == 20


@pytest.mark.parametrize("end", ["goal", "horizon"])
@pytest.mark.parametrize(
    "options", [{"async_hl": True, "async_hl_call_scale": 0.01}, {"ll_oracle": True, "ll_oracle_hl_call_scale": 0.01}]
)
def test_a_cap_stops_the_calls_and_ends_the_trial(options, end):
    record = trial(["hm"], "play_mode", [STOP], episode_end=end, **options).record
    assert (record["hl_calls"], record["hl_capped"]) == (1, True)
    assert (record["episode_len"] == 50) == (end == "horizon")


def test_a_high_level_that_agrees_with_the_oracle_solves_the_task_with_the_low_level_oracle():
    record = trial(high_level=f"{__name__}:Advised", ll_oracle=True, oracle_comparison=True, episode_length_s=30).record
    assert (record["success"], record["hl_done"], record["hl_oracle_agreement"]) == (True, True, 1)
    assert trial(["pick <5, 5>"], oracle_comparison=True).record["hl_oracle_agreement"] == 0


@pytest.mark.parametrize(
    ("variant", "recorded", "goal"),
    [(None, None, "Stack B A"), (None, "Build it", "Build it"), ("plan", "Build it", "stack B A")],
)
def test_the_goal_is_worded_as_the_high_level_was_trained(monkeypatch, variant, recorded, goal):
    metadata = {"obs_mode": "state", "hl_prompt_mode": "stack_extract", "hl_html_v2_variant": variant}
    monkeypatch.setattr(High, "metadata", metadata)
    High.answers, High.seen = ["done"], []
    episode = scene("(and (on_table block_a workspace_table) (on block_b block_a))", a=(0.5, 0), b=(0.5, 0.2))
    prompt = recorded or to_english(parse_goal(episode.pddl_goal))
    play([replace(episode, prompt=prompt)], high_level=f"{__name__}:High")
    assert High.seen[0]["hl_goal"] == [goal]


def test_the_goal_names_labelled_blocks_by_their_labels(monkeypatch):
    monkeypatch.setattr(High, "metadata", {"obs_mode": "state", "hl_prompt_mode": "stack_extract"})
    High.answers, High.seen = ["done"], []
    episode = episode_of(text_of("b1 b10", "(ontable b1)", "(ontable b1) (on b10 b1)"))
    play([episode], high_level=f"{__name__}:High")
    assert High.seen[0]["hl_goal"] == ["Stack A 1"]


@pytest.mark.parametrize("reply", [{}, {"hl_model_text": "done"}, {"hl_model_text": ["done"] * 4}])
def test_a_reply_without_one_text_for_each_trial_is_refused(reply):
    with pytest.raises(InputError, match="hl_model_text"):
        trial([reply], count=2)


@pytest.mark.parametrize(
    ("policy", "options"),
    [("zero", {"high_level": "oracle"}), ("zero", {"async_hl": True}), ("oracle", {"hl_update_interval_ms": 100})],
)
def test_flags_that_a_built_in_would_ignore_are_refused(policy, options):
    config = RunConfig(problem="stack2", **options)
    with pytest.raises(InputError):
        make_actor(policy, config, BlocksTask(config))


@pytest.mark.parametrize("actions", [None, (3, 8), (3, 3, 9)])
@pytest.mark.parametrize("form", [list, np.array, lambda texts: [texts] * 3, lambda texts: np.array([texts] * 3)])
def test_our_server_gives_each_request_its_own_texts(form, actions):
    reply = {"hl_model_text": form(["a", "b", "c"])} | ({"actions": np.zeros(actions)} if actions else {})
    texts = nested.rows_of_reply(reply, slice(1, 3), 3)["hl_model_text"]
    assert np.atleast_2d(texts)[0].tolist() == ["b", "c"]


def test_our_server_merges_hl_only_requests_with_their_like_alone():
    one, two = {"hl_only": True, "hl_goal": ["a"]}, {"hl_only": True, "hl_goal": ["b", "c"]}
    assert nested.layout(one, 1) == nested.layout(two, 2) != nested.layout({"hl_goal": ["a"]}, 1)
    assert nested.Joiner().join([one, two], 1) == {"hl_only": True, "hl_goal": ["a", "b", "c"]}


@given(st.sampled_from(SKILLS[:-1]), st.integers(0, 640), st.integers(0, 360), st.sampled_from([str, str.upper]))
def test_a_command_is_read_back_from_both_of_its_forms(skill, u, v, case):
    command = Command(skill, (u, v))
    for text in (str(command), command.task_name("action_goal")):
        assert parse_command(f" {case(text)}\r\n") == command


@given(st.text() | st.from_regex(r"(pick|place|done|flip)[ <(]*\d{0,9},? ?-?\d{0,9}>?", fullmatch=True))
def test_any_text_is_a_command_inside_the_image_or_unparsed(text):
    command = parse_command(text)
    assert command.skill in (*SKILLS, UNPARSED)
    if command.point is None:
        assert command.skill in ("place on table", DONE, UNPARSED)
    else:
        assert 0 <= command.point[0] <= 640
        assert 0 <= command.point[1] <= 360
