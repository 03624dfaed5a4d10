"""A worker simulates some of its trials while the others wait for a real server."""

import threading
from contextlib import ExitStack, closing
from itertools import count, cycle, pairwise

import numpy as np
import pytest
from support.commands import call
from support.policy_servers import PATIENCE_S, stock_server
from support.toy import SEEKER, Seeker, Toy, ToyWorld

import robotrial
from robotrial.core.policy import RESET, STEP, TRIAL_ID
from robotrial.policies.inference import InferenceThread
from robotrial.policies.server import PolicyServer
from robotrial.rollout.grouping import Grouping
from robotrial.runner import machine
from robotrial.runner.messages import Setup
from robotrial.runner.plan import make_plan
from robotrial.runner.pool import choose_size
from robotrial.runner.worker import Worker


@pytest.fixture
def groups_whatever_the_times(monkeypatch):
    monkeypatch.setattr(Grouping, "_choose", lambda self, _: self._max_groups)


with_groups = pytest.mark.usefixtures("groups_whatever_the_times")


class ThriftyWorld(ToyWorld):
    """It writes every observation into one buffer, and must be used on the main thread."""

    def __init__(self, num_envs):
        super().__init__(num_envs, lambda _: check_main_thread())
        self._buffer = np.zeros((num_envs, 2))

    def observe(self, slots, sensors):
        check_main_thread()
        observation = super().observe(slots, sensors)
        self._buffer[: len(slots)] = observation["offset"]
        return observation | {"offset": self._buffer[: len(slots)]}

    def step(self, slots, actions):
        check_main_thread()
        return super().step(slots, actions)


def check_main_thread():
    assert threading.current_thread() is threading.main_thread()


class Batched(Toy):
    def make_world(self, options):
        return ThriftyWorld(options.num_envs)


class PerSlot(Batched):
    max_envs = 16
    step_cost = "per_slot"


class Fixed(Batched):
    step_cost = "fixed"


class Relative(robotrial.BaseObsTransform):
    """It keeps the last observation, without a copy, and adds it to the actions."""

    def transform(self, obs):
        self._offset = obs["offset"]
        return obs

    def action_postprocess(self, actions):
        return actions / 2 + self._offset


class Smoothing(robotrial.BaseObsTransform):
    """It is written for one trial at a time, and sends a running mean of that trial's offsets."""

    _index = None

    def transform(self, obs):
        (index,) = obs["index"]
        if index != self._index:
            self._index = index
            self._mean = obs["offset"].copy()
        self._mean = (self._mean + obs["offset"]) / 2
        return obs | {"offset": self._mean}


class Momentum(robotrial.BaseObsTransform):
    """It adds to each row's actions a part of that row's previous ones."""

    _previous = 0

    def action_postprocess(self, actions):
        self._previous = actions + self._previous / 2
        return self._previous


class Recalling(Seeker):
    """Its actions follow from the last two steps."""

    @property
    def metadata(self):
        return {"history_steps": 2}

    def infer(self, obs):
        return super().infer(obs | {"offset": obs["offset"].mean(axis=1)})


class Summing(Seeker):
    """Its actions follow from all that it has seen in a slot since the trial began."""

    stateful = True

    def __init__(self):
        super().__init__()
        self._sums = {}

    def infer(self, obs):
        for slot, offset, is_new in zip(obs["__slot__"], obs["offset"], obs[RESET], strict=True):
            self._sums[slot] = offset + (0 if is_new else self._sums[slot] / 10)
        return super().infer(obs | {"offset": np.array([self._sums[slot] for slot in obs["__slot__"]])})


def one_at_a_time(obs):
    return {"actions": np.stack([obs["offset"]] * 2)}


def plan_of(task, policy, **options):
    options = {"task": f"{__name__}:{task.__name__}", "policy": policy, "num_episodes": 12} | options
    return make_plan(robotrial.RunConfig().updated({"episode_length_s": 1.5} | options))


def play(plan, num_envs):
    """Play a run in a worker in this process. Return each trial's entry, and the reports of failures."""
    waiting = [plan.job(trial_id) for trial_id in range(plan.num_trials)]
    running = {}
    entries = {}
    failures = []
    with closing(Worker(Setup(plan.config, num_envs, threads=1), [].append)) as worker:
        while waiting or running:
            jobs = waiting[: num_envs - len(running)]
            del waiting[: len(jobs)]
            running |= {job.id: job for job in jobs}
            report = worker.work(jobs)
            for entry in report.trials:
                del running[entry.outcome.id]
                entries[entry.outcome.id] = entry
            if report.failure:
                failures.append((set(running), report))
                waiting[:0] = running.values()
                running = {}
    return entries, failures


def trajectories(plan, num_envs):
    entries, _ = play(plan, num_envs)
    return {trial_id: entry.rollout for trial_id, entry in entries.items()}


def meeting_at(number, function, barrier):
    """A function that waits for the other party of `barrier` in its call of this number."""
    numbers = count(1)

    def meeting(*arguments):
        if next(numbers) == number:
            barrier.wait()
        return function(*arguments)

    return meeting


@pytest.mark.parametrize("is_foreign", [False, True])
@with_groups
def test_the_world_is_stepped_while_the_model_thinks(is_foreign, monkeypatch):
    """Two calls for all are played in four steps. The fifth step is one group's, and the fourth call the other's."""
    barrier = threading.Barrier(2, timeout=PATIENCE_S)
    policy = Seeker() if is_foreign else Summing()  # Either has one connection, so no calls are merged.
    policy.infer = meeting_at(4, policy.infer, barrier)
    monkeypatch.setattr(ThriftyWorld, "step", meeting_at(5, ThriftyWorld.step, barrier))

    with ExitStack() as stack:
        if is_foreign:
            url = stack.enter_context(stock_server(policy.infer))
        else:
            url = stack.enter_context(PolicyServer(policy, port=0)).url
        _, failures = play(plan_of(Batched, url, batched=True, episode_end="horizon"), 6)
    assert failures == []
    assert not barrier.broken


class Counting(Seeker):
    """It keeps the trials of each call."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def infer(self, obs):
        self.calls.append(obs[TRIAL_ID].tolist())
        return super().infer(obs)


class Exclusive(Counting):
    exclusive = True


@with_groups
def test_all_groups_of_a_worker_are_at_our_server_at_once(monkeypatch):
    all_groups = threading.Barrier(4, timeout=PATIENCE_S)
    infer = InferenceThread.infer

    def infer_together(self, observation):
        if (observation[STEP] == 4).all():
            all_groups.wait()
        return infer(self, observation)

    monkeypatch.setattr(InferenceThread, "infer", infer_together)
    with PolicyServer(Seeker(), port=0) as server:
        _, failures = play(plan_of(PerSlot, server.url, num_episodes=8, episode_end="horizon"), 8)
    assert failures == []


@pytest.mark.parametrize(
    ("task", "policy", "options"),
    [(Batched, Exclusive(), {}), (Fixed, Counting(), {}), (Batched, Counting(), {"overlap": False})],
)
@with_groups
def test_where_groups_are_unsafe_or_of_no_use_every_request_has_all_trials(task, policy, options):
    with PolicyServer(policy, port=0, max_batch_size=1) as server:
        play(plan_of(task, server.url, num_episodes=6, episode_end="horizon", **options), 6)
    assert policy.calls[:8] == [list(range(6))] * 8


class OnMainThread(Seeker):
    def infer(self, obs):
        check_main_thread()
        return super().infer(obs)


def test_a_policy_in_the_worker_is_called_on_its_main_thread():
    assert play(plan_of(Batched, f"{__name__}:OnMainThread"), 6)[1] == []


@pytest.mark.parametrize("task", [Batched, PerSlot])
@pytest.mark.parametrize(
    ("kind", "options"),
    [(Seeker, {}), (Seeker, {"obs_transform": f"{__name__}:Relative"}), (Recalling, {}), (Summing, {})],
)
@with_groups
def test_groups_change_no_trajectory(task, kind, options):
    with PolicyServer(kind(), port=0) as server:
        plan = plan_of(task, server.url, **options)
        alone = trajectories(plan, 1)
        for num_envs in (2, 5, 9):
            assert trajectories(plan, num_envs) == alone


@pytest.mark.parametrize(("num_envs", "options"), [(5, {}), (2, {"obs_transform": f"{__name__}:Relative"})])
def test_groups_change_no_trajectory_with_an_unbatched_server(num_envs, options):
    with stock_server(one_at_a_time) as url:
        plan = plan_of(PerSlot, url, **options)
        assert trajectories(plan, num_envs) == trajectories(plan, 1)


@pytest.mark.parametrize("kind", [Seeker, Summing, Recalling])
def test_a_transform_that_remembers_its_trial_has_it_alone_where_slots_are_stepped_one_by_one(kind):
    with PolicyServer(kind(), port=0) as server:
        plan = plan_of(PerSlot, server.url, obs_transform=f"{__name__}:Smoothing")
        alone = trajectories(plan, 1)
        assert alone != trajectories(plan_of(PerSlot, server.url), 1)
        for num_envs in (2, 5, 9):
            assert trajectories(plan, num_envs) == alone


def test_check_policy_shows_such_a_transform_one_trial_as_the_run_does():
    flags = f"--task {__name__}:PerSlot --obs-transform {__name__}:Smoothing --num-episodes 12"
    with PolicyServer(Seeker(), port=0) as server:
        ended = call(f"check-policy {flags} --policy {server.url}")
    assert ended.status == 0, ended.out + ended.err


def test_a_transform_that_remembers_rows_keeps_them_in_a_batched_world(monkeypatch):
    numbers = cycle([2, 1])
    monkeypatch.setattr(Grouping, "_choose", lambda self, _: max(next(numbers), min(self._chunk_s)))
    options = {"obs_transform": f"{__name__}:Momentum", "num_episodes": 6, "episode_end": "horizon"}
    with PolicyServer(Seeker(), port=0) as server:
        in_turns = trajectories(plan_of(Batched, server.url, overlap=False, **options), 6)
        assert trajectories(plan_of(Batched, server.url, **options), 6) == in_turns


class Pointer(robotrial.BasePolicy):
    """A high level whose point follows from its seed."""

    @property
    def metadata(self):
        return {"obs_mode": "state"}

    def infer(self, obs):
        return {"hl_model_text": [f"pick <{seed % 640}, 180>" for seed in obs["__seed__"]]}


class Turner(robotrial.BasePolicy):
    """A low level that turns the arm by its command's point."""

    @property
    def metadata(self):
        return {"obs_mode": "state", "takes_commands": True}

    def infer(self, obs):
        actions = obs["agent"]["joint_pos"] + obs["command"]["point"][:, :1] / 6400
        return {"actions": np.stack([actions] * 2)}


@with_groups
def test_groups_change_no_trajectory_under_two_served_levels():
    with PolicyServer(Pointer(), port=0) as high, PolicyServer(Turner(), port=0) as low:
        options = {"policy": low.url, "high_level": high.url, "num_episodes": 5, "episode_length_s": 0.4}
        plan = make_plan(robotrial.RunConfig(problem="stack2", **options))
        assert trajectories(plan, 4) == trajectories(plan, 1)


class Flaky(Seeker):
    """It fails three times, once in each `period` of calls, and keeps the steps at which each trial has asked."""

    def __init__(self, period):
        super().__init__()
        self._fails = iter(([False] * (period - 1) + [True]) * 3)
        self.steps = {}

    def infer(self, obs):
        for trial_id, step in zip(obs[TRIAL_ID].tolist(), obs[STEP].tolist(), strict=True):
            self.steps.setdefault(trial_id, []).append(step)
        if next(self._fails, False):
            raise MemoryError
        return super().infer(obs)


@pytest.mark.parametrize("period", [2, 3, 5])
@with_groups
def test_a_failed_call_puts_every_trial_on_record_and_leaves_no_call_behind(period):
    with PolicyServer(Seeker(), port=0) as server:
        expected = trajectories(plan_of(PerSlot, server.url), 1)
    policy = Flaky(period)
    with PolicyServer(policy, port=0, max_batch_size=1) as server:
        entries, failures = play(plan_of(PerSlot, server.url), 8)

    assert failures
    for running_ids, report in failures:
        assert set(report.lost) == running_ids
    assert {trial_id: entry.rollout for trial_id, entry in entries.items()} == expected
    for steps in policy.steps.values():
        assert all(step in (0, before + 2) for before, step in pairwise(steps))


def share_in_groups(cycle_s, waited_s):
    """In what share of 300 cycles groups are used, if a cycle takes and waits so long, by the number of groups."""
    grouping = Grouping(max_groups=2)
    cycles_in_groups = 0
    for _ in range(300):
        number = grouping.num_groups
        cycles_in_groups += number == 2
        for _ in range(number):
            grouping.count_round(10 // number, 10, cycle_s[number] / number, waited_s[number] / number)
    return cycles_in_groups / 300


def test_groups_are_used_unless_the_model_is_quick_or_needs_as_long_for_half_a_batch():
    assert share_in_groups(cycle_s={1: 1.5, 2: 1.0}, waited_s={1: 0.5, 2: 0.0}) > 0.99
    assert share_in_groups(cycle_s={1: 1.0, 2: 1.05}, waited_s={1: 0.02, 2: 0.0}) == 0
    assert share_in_groups(cycle_s={1: 4.0, 2: 3.0}, waited_s={1: 3.0, 2: 2.0}) > 0.95
    assert share_in_groups(cycle_s={1: 4.0, 2: 6.0}, waited_s={1: 3.0, 2: 5.0}) < 0.05


URL = "ws://127.0.0.1:1"
TAKES_BATCHES = {"supports_batched_obs": True}


@pytest.mark.parametrize(
    ("tasks", "options", "metadata", "num_envs"),
    [
        ([PerSlot], {"policy": URL}, TAKES_BATCHES, 16),
        ([PerSlot], {"policy": URL}, {}, 2),
        ([PerSlot], {"policy": URL, "num_workers": 1}, {}, 1),
        ([PerSlot], {"policy": URL, "gpus": ("0",)}, {}, 1),
        ([PerSlot], {"policy": URL, "obs_transform": f"{__name__}:Smoothing"}, TAKES_BATCHES, 2),
        ([PerSlot], {"policy": URL}, TAKES_BATCHES | {"hl_policy_class": "Molmo", "exclusive": False}, 1),
        ([PerSlot], {"policy": URL, "obs_transform": "maniflow"}, {}, 16),
        ([PerSlot], {"policy": URL}, TAKES_BATCHES | {"exclusive": True}, 1),
        ([PerSlot], {"policy": URL, "overlap": False}, TAKES_BATCHES, 1),
        ([PerSlot], {"policy": SEEKER}, None, 1),
        ([PerSlot], {"policy": "zero"}, None, 1),
        ([PerSlot], {"policy": URL, "num_episodes": 4 * 18}, TAKES_BATCHES, 9),
        ([Batched], {"policy": URL}, TAKES_BATCHES, 50),
        ([Batched], {"policy": URL}, {}, 8),
        ([Fixed], {"policy": URL}, {}, 50),
        ([Batched, PerSlot], {"policy": URL}, TAKES_BATCHES, 16),
    ],
)
def test_a_worker_holds_as_many_trials_as_are_of_use(tasks, options, metadata, num_envs, monkeypatch):
    monkeypatch.setattr(machine, "room_for_workers", lambda: 4)
    config = robotrial.RunConfig().updated({"num_episodes": 1600} | options)
    opened = [task(config) for task in tasks]
    assert choose_size(config, config.num_episodes, metadata, tasks=opened)[1] == num_envs
