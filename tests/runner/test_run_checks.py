"""The checks that a run makes itself: swapped axes and a leaking queue are refused, and unsteady bits are noted."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import flawed_policies as flawed
from support.flawed_policies import STUDIO, BatchMajor, Logged, SelectAction
from support.policy_servers import PATIENCE_S, Echo, client_of, seeded, stock_server
from support.toy import TOY, Seeker

import robotrial
from robotrial import InputError, PolicyServer
from robotrial.core.world import WorldOptions
from robotrial.helpers import plugins
from robotrial.policies.clients import LocalClient
from robotrial.policies.model.actor import ModelActor
from robotrial.policies.probes import run_checks
from robotrial.policies.probes.requests import new_ids
from robotrial.rollout.loop import Loop
from robotrial.runner.messages import Notes, Setup
from robotrial.runner.plan import make_plan
from robotrial.runner.worker import Worker

OPTIONS = {"task": STUDIO, "num_episodes": 8, "episode_length_s": 1.3, "videos": "none", "num_workers": 1}


def work(url, num_envs, **options):
    """Play a run in a worker in this process. Returns the entries of its trials, and its notes."""
    plan = make_plan(robotrial.RunConfig().updated(OPTIONS | options | {"policy": url}))
    messages = []
    waiting = [plan.job(trial_id) for trial_id in range(plan.num_trials)]
    entries = []
    with closing(Worker(Setup(plan.config, num_envs, threads=1), messages.append)) as worker:
        while len(entries) < plan.num_trials:
            free = num_envs - (plan.num_trials - len(waiting) - len(entries))
            report = worker.work(waiting[:free])
            del waiting[:free]
            assert report.failure is None
            entries += report.trials
    return entries, [text for message in messages if isinstance(message, Notes) for text in message.texts]


def work_with(policy, num_envs, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("robotrial.policies.choice.build_policy", lambda *arguments: policy)
        return work(plugins.name_of(Seeker), num_envs, **options)


def rollouts_without_checks(policy, num_envs):
    """The actions of each trial of the same run, from the bare loop."""
    plan = make_plan(robotrial.RunConfig().updated(OPTIONS | {"policy": "zero"}))
    actor = ModelActor(LocalClient(policy), plan.config, plan.task)
    loop = Loop(plan.task.make_world(WorldOptions(num_envs)), actor, plan.config, plan.task.control_hz)
    waiting = [plan.job(trial_id) for trial_id in range(plan.num_trials)]
    trials = []
    while len(trials) < plan.num_trials:
        free = num_envs - (plan.num_trials - len(waiting) - len(trials))
        loop.add(waiting[:free])
        del waiting[:free]
        trials += loop.play_round()
    return {trial.id: trial.record["trajectory_sha256"] for trial in trials}


def assert_refused(message, **options):
    with pytest.raises(InputError, match=message):
        robotrial.run(output_dir="out", **OPTIONS | options)
    assert robotrial.load("out").success.n == 0


def test_a_batch_major_chunk_as_long_as_the_batch_is_refused_before_any_score():
    assert_refused("swapaxes", policy=BatchMajor, policy_args='{"steps": 8}')


def test_a_queue_that_is_never_reset_is_refused_before_any_score():
    assert_refused("lerobot:PATH", policy=SelectAction, num_envs=1)


@pytest.mark.parametrize("kind", ["stateful", "foreign"])
def test_square_chunks_of_any_server_are_refused_before_any_score(kind):
    def answer(obs):  # The first trial ends at once, while the others go on.
        chunks = np.repeat(obs["offset"][:, None], 4, axis=1)
        chunks[0, 0] = np.nan
        return {"actions": chunks}

    server = PolicyServer(Echo(infer=answer, stateful=True), port=0)
    with server, stock_server(answer) as foreign_url, pytest.MonkeyPatch.context() as patch:
        patch.setattr(Worker, "_to_entry", lambda *arguments: pytest.fail("A trial was reported."))
        with pytest.raises(InputError, match="swapaxes"):
            work(server.url if kind == "stateful" else foreign_url, 4, task=TOY, batched=True)


def test_axes_are_checked_when_only_a_later_call_is_square():
    def infer(obs):
        steps = 1 if len(obs["offset"]) == 1 and not seen_batches else 4
        seen_batches.extend(obs["offset"][1:])
        return {"actions": np.repeat(obs["offset"][:, None], steps, axis=1)}

    seen_batches = []
    plan = make_plan(robotrial.RunConfig().updated(OPTIONS | {"policy": "zero"}))
    with PolicyServer(Echo(infer=infer, stateful=True), port=0) as server:
        setup = Setup(plan.config.updated({"policy": server.url, "episode_end": "horizon"}), 4, threads=1)
        with closing(Worker(setup, [].append)) as worker:
            worker.work([plan.job(0)])
            assert len(worker.work([]).trials) == 1
            with pytest.raises(InputError, match="swapaxes"):
                worker.work([plan.job(trial_id) for trial_id in range(1, 5)])


@pytest.mark.parametrize("is_batch_major", [False, True])
def test_the_server_finds_out_the_axes_of_a_square_merged_reply(is_batch_major):
    class Model(Echo):
        def infer(self, obs):
            actions = super().infer(obs)["actions"]
            return {"actions": actions.swapaxes(0, 1) if is_batch_major else actions}

    def ask(client, request):
        with closing(client):
            return client.infer(request)["actions"][..., 0].tolist()

    server = PolicyServer(Model(), port=0, batch_wait_ms=PATIENCE_S * 1000)
    with server, ThreadPoolExecutor() as pool, client_of(server.url) as first, client_of(server.url) as second:
        replies = list(pool.map(ask, [first, second], [seeded(5), seeded(6, 7)]))
    if is_batch_major:  # Each client gets the model's own shape, and can refuse it.
        assert replies == [[[5, 5, 5]], [[6, 6, 6], [7, 7, 7]]]
    else:
        assert replies == [[[5]] * 3, [[6, 7]] * 3]


def test_the_server_never_merges_a_probe_with_another_request():
    policy = Echo(infer=lambda obs: {"actions": np.full((len(obs["__seed__"]), 1), len(obs["__seed__"]))})
    requests = [seeded(5) | {"__trial_id__": new_ids(1)}, seeded(6) | {"__trial_id__": new_ids(1)}]
    server = PolicyServer(policy, port=0, batch_wait_ms=PATIENCE_S * 1000)
    with server, ThreadPoolExecutor() as pool, client_of(server.url) as first, client_of(server.url) as second:
        replies = list(pool.map(lambda client, request: client.infer(request), [first, second], requests))
    assert [reply["actions"].item() for reply in replies] == [1, 1]


def test_a_run_keeps_the_attempt_of_an_ended_trial_that_is_lost_while_it_waits_for_the_axes():
    def infer(obs):
        if not obs["__reset__"].all():
            raise MemoryError("the card is full")
        chunks = np.zeros((2, 2, 2))
        chunks[1, 0] = np.nan
        return {"actions": chunks}

    plan = make_plan(robotrial.RunConfig().updated(OPTIONS | {"policy": "zero"}))
    with PolicyServer(Echo(infer=infer, stateful=True), port=0) as server:
        setup = Setup(plan.config.updated({"policy": server.url}), 2, threads=1)
        with closing(Worker(setup, [].append)) as worker:
            worker.work([plan.job(0), plan.job(1)])
            report = worker.work([])
    assert (report.trials, sorted(report.lost)) == ([], [0, 1])
    assert report.lost[0].is_repeated_by(np.zeros((1, 2)))


@pytest.mark.parametrize("length", [2, 3, 8, 13, 100])
@pytest.mark.parametrize(("num_envs", "noise"), [(1, 0), (1, 3), (3, 0.1)])
def test_a_queue_of_any_length_is_refused_with_or_without_noise(length, num_envs, noise):
    with pytest.raises(InputError, match="lerobot:PATH"):
        work_with(SelectAction(length, noise), num_envs)


@pytest.mark.parametrize(("length", "noise", "slowing"), [(2, 0, 0), (8, 0, 0), (13, 0.002, 0.5), (100, 0, 0.5)])
def test_an_unbatched_queue_is_refused(length, noise, slowing):
    with pytest.raises(InputError, match="lerobot:PATH"):
        work_with(SelectAction(length, noise, batched=False, slowing=slowing), 1)


@pytest.mark.parametrize(
    ("make", "num_envs"),
    [
        (lambda: SelectAction(resets=True), 1),
        (lambda: SelectAction(resets=True, batched=False), 1),
        (flawed.Sound, 4),
        (flawed.Undeclared, 3),
        (flawed.Remembering, 4),
        (flawed.BySlot, 4),
        (lambda: flawed.bent(lambda obs, actions: actions * 2, steps=1), 2),
    ],
)
def test_the_checks_leave_a_sound_policys_trajectories_alone(make, num_envs):
    entries, notes = work_with(make(), num_envs)
    hashes = rollouts_without_checks(make(), num_envs)
    assert all(hashes[entry.outcome.id] in entry.record for entry in entries)
    assert notes == []


@settings(max_examples=25, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from([1e-3, 0.3, 30]), st.booleans(), st.booleans(), st.integers(1, 3))
def test_unseeded_noise_is_never_refused(seed, noise, is_discrete, batched, num_envs):
    rng = np.random.default_rng(seed)

    def infer(obs):
        actions = obs["offset"] + noise * rng.standard_cauchy(obs["offset"].shape)
        return {"actions": np.sign(actions) if is_discrete else actions.clip(-1, 1)}

    policy = Echo(infer=infer, batched=batched, reproducible=False)
    entries, notes = work_with(policy, num_envs, num_episodes=3, task=TOY)
    assert [entry.status for entry in entries] == ["scored"] * 3
    assert not {run_checks.BATCH_MATTERS, run_checks.FALSE_CLAIM} & set(notes)


def test_the_checks_cost_a_few_calls_under_ids_of_their_own():
    policy = Logged()
    work_with(policy, 2)
    probes = [request for request in policy.requests if request["__trial_id__"].max() >= 8]
    assert 0 < len(probes) <= 2
    starts = np.concatenate([request["__trial_id__"][request["__reset__"]] for request in policy.requests])
    assert len(set(starts.tolist())) == len(starts)


def test_a_stateful_policy_is_probed_only_after_the_last_trial_that_is_under_way():
    policy = Logged(stateful=True)
    work_with(policy, 2, num_episodes=2)
    is_probe = [bool(request["__trial_id__"].max() >= 2) for request in policy.requests]
    assert is_probe == sorted(is_probe)
    assert len({slot for request in policy.requests for slot in request["__slot__"].tolist()}) == 2


def test_a_foreign_server_whose_axes_are_plain_gets_no_probe():
    seen = []
    with stock_server(lambda obs: seen.append(obs) or {"actions": np.stack([obs["offset"]] * 5)}) as url:
        work(url, 3, batched=True, task=TOY)
    assert max(obs["__trial_id__"].max() for obs in seen) == 7


def test_a_failed_probe_is_noted_and_costs_no_trial():
    entries, (note,) = work_with(flawed.bent(lambda obs, actions: actions * np.ones(8)[obs["__trial_id__"], None]), 3)
    assert len(entries) == 8
    assert "could not finish its checks" in note


@pytest.mark.parametrize(
    ("policy", "options", "notes"),
    [
        (flawed.Rounding(), {"num_envs": 3}, [run_checks.BATCH_BITS]),
        (flawed.Rounding(), {"num_envs": 1}, [run_checks.BATCH_BITS]),
        (flawed.Rounding(), {"num_envs": 3, "pad_batches": 5}, []),
        (flawed.bent(lambda obs, actions: actions / len(actions)), {"num_envs": 3}, [run_checks.BATCH_MATTERS]),
        (flawed.bent(lambda obs, actions: actions + np.random.rand()), {"num_envs": 3}, [run_checks.FALSE_CLAIM]),
        (flawed.bent(lambda obs, actions: actions * np.cos(obs["__trial_id__"])[:, None]), {"num_envs": 1}, []),
    ],
)
def test_a_policy_that_does_not_repeat_is_noted(policy, options, notes):
    assert work_with(policy, **options)[1] == notes


class RoundingAndUnlucky(flawed.Rounding):
    """Its very first call fails, so that the lost attempts have no actions which could betray it."""

    has_failed = False

    def infer(self, obs):
        if not self.has_failed:
            self.has_failed = True
            raise MemoryError("another job took the card")
        return super().infer(obs)


@pytest.mark.parametrize("stateful", [False, True])
def test_bits_that_follow_the_batch_are_named_in_the_results_and_put_restarts_in_doubt(stateful):
    policy = RoundingAndUnlucky()
    policy.stateful = stateful
    result = robotrial.run(policy=policy, num_envs=3, episode_end="horizon", **OPTIONS)
    assert any("--pad-batches" in note for note in result.notes)
    assert (result.n_restarted, result.n_in_doubt) == (3, 3)
