import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from support.commands import hashes
from support.policy_servers import PATIENCE_S, Echo, client_of, seeded
from support.toy import TOY, Seeker

import robotrial
from robotrial.cli import serve
from robotrial.core.policy import RESET, SEED, SLOT, STEP, TRIAL_ID, BasePolicy, announce
from robotrial.helpers import nested
from robotrial.helpers.errors import InputError
from robotrial.policies.baselines import ZeroPolicy
from robotrial.policies.padding import padded
from robotrial.policies.server import PolicyServer


class Network(Seeker):
    """Its last bits depend on the size of its batch, and it remembers each trial's calls."""

    stateful = True

    def __init__(self):
        super().__init__()
        self.sizes = set()
        self._calls = {}

    def infer(self, obs):
        size = len(obs[SEED])
        self.sizes.add(size)
        actions = super().infer(obs)["actions"] * (1 + 1e-6 * size)
        for row, trial in enumerate(obs[TRIAL_ID].tolist()):
            self._calls[trial] = 0 if obs[RESET][row] else self._calls[trial] + 1
            actions[:, row] += 1e-3 * self._calls[trial]
        return {"actions": actions}


class Rich(BasePolicy):
    """Replies with values of every kind, each computed from its own row. It reuses the buffer of its actions."""

    reproducible = True

    def __init__(self, steps):
        self.steps = steps
        self.calls = []
        self._buffers = {}

    def infer(self, obs):
        self.calls.append(obs)
        values = obs["images"]["front"].sum(axis=(1, 2)) + obs[SEED]
        actions = values[:, None] + np.arange(3.0)
        if self.steps is not None:
            actions = actions + 100 * np.arange(self.steps)[:, None, None]
        buffer = self._buffers.setdefault(actions.shape, np.empty_like(actions))
        buffer[:] = actions
        return {
            "actions": buffer,
            "inner": {"value": values, "like_actions": -actions},
            "said": [prompt.upper() for prompt in obs["prompt"]],
            "hl_model_text": np.array(obs["prompt"]),
            "version": obs["version"],
        }


class Returning(BasePolicy):
    """Replies with what a function makes of the seeds."""

    reproducible = True

    def __init__(self, reply_to, **metadata):
        self._reply_to = reply_to
        self._metadata = metadata

    @property
    def metadata(self):
        return self._metadata

    def infer(self, obs):
        return self._reply_to(obs[SEED])


def random_batch(rng, size):
    batch = {
        "images": {"front": rng.integers(0, 255, (size, 2, 2), dtype=np.uint8)},
        "prompt": ["go" * length for length in rng.integers(1, 5, size)],
        "version": 7,
        SEED: rng.integers(0, 2**31, size),
        TRIAL_ID: rng.permutation(size),
        SLOT: rng.permutation(size),
        RESET: rng.random(size) < 0.3,
        STEP: rng.integers(1, 9, size),
    }
    for value in batch.values():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
    return batch


@pytest.mark.parametrize("steps", [None, 1, 2, 4, 5])
def test_cutting_and_joining_gives_the_reply_to_the_whole_batch(steps):
    rng = np.random.default_rng(steps or 0)
    for size in range(1, 7):
        for num_rows in range(1, 14):
            batch = random_batch(rng, num_rows)
            model = Rich(steps)
            np.testing.assert_equal(padded(model, size).infer(batch), Rich(steps).infer(batch))

            assert len(model.calls) == -(-num_rows // size)
            assert {len(call["prompt"]) for call in model.calls} == {size}
            sent = {key: np.concatenate([call[key] for call in model.calls]) for key in (TRIAL_ID, SLOT, RESET, STEP)}
            for key, values in sent.items():
                np.testing.assert_array_equal(values[:num_rows], batch[key], strict=True)
            for key in (TRIAL_ID, SLOT):
                assert (sent[key][num_rows:] < 0).all()
                assert len(set(sent[key])) == len(sent[key])
            assert sent[RESET][num_rows:].all()
            assert not sent[STEP][num_rows:].any()


@pytest.mark.parametrize("steps", [None, 1, 4])
@pytest.mark.parametrize("size", [1, 4])
def test_a_single_observation_is_padded_and_answered_without_a_batch_axis(steps, size):
    batch = random_batch(np.random.default_rng(0), 3)
    model = Rich(steps)
    reply = padded(model, size).infer(nested.row_of(batch, 1, 3))
    assert model.calls[0]["images"]["front"].shape == (size, 2, 2)
    np.testing.assert_array_equal(reply["actions"], Rich(steps).infer(batch)["actions"][..., 1, :], strict=True)
    assert reply["said"] == batch["prompt"][1].upper()


def test_a_control_key_that_was_not_sent_is_not_added():
    model = Echo()
    padded(model, 4).infer(seeded(1))
    assert list(model.calls[0]) == [SEED]


def test_a_request_without_seeds_is_passed_on_with_one_warning(caplog):
    policy = padded(ZeroPolicy(), 4)
    with caplog.at_level(logging.WARNING):
        shapes = [policy.infer({"observation/joint_position": np.zeros(7)})["actions"].shape for _ in range(2)]
    assert shapes == [(25, 8), (25, 8)]
    assert caplog.text.count("are not padded") == 1


def test_a_policy_that_is_not_batched_is_left_alone_with_a_warning(caplog):
    model = Echo(batched=False)
    with caplog.at_level(logging.WARNING):
        assert padded(model, 4) is model
    assert "has no effect" in caplog.text


@pytest.mark.parametrize(
    ("stated", "given", "in_force"),
    [(None, None, None), (None, 0, None), (None, 4, 4), (2, None, 2), (2, 4, 4), (2, 0, None), (0, None, None)],
)
def test_the_flag_overrides_the_metadata_and_the_same_model_is_announced(stated, given, in_force):
    stating = {} if stated is None else {"pad_batches": stated}
    model = Returning(lambda seeds: {"size": len(seeds)}, checkpoint="a", **stating)
    model.stateful = True
    expected = announce(model) | {"pad_batches": in_force}
    if in_force is None:
        del expected["pad_batches"]

    for policy in (padded(model, given), padded(padded(model, given), None)):
        assert announce(policy) == expected
        assert policy.infer(seeded(1, 2, 3)) == {"size": in_force or 3}


@pytest.mark.parametrize("size", [-1, 4097, 2.0, True, "8"])
def test_an_absurd_size_is_refused(size):
    with pytest.raises(InputError, match=r"--pad-batches is .* from 1 to 4096"):
        PolicyServer(Echo(), port=0, pad_batches=size)
    with pytest.raises(InputError, match="The policy's pad_batches is"):
        padded(Returning(dict, pad_batches=size), None)


def batch_first(steps):
    return lambda seeds: {"actions": seeds[:, None, None] + np.arange(steps)[:, None] + np.zeros(3)}


@pytest.mark.parametrize(
    ("reply_to", "message"),
    [
        (batch_first(5), r"shape \(4, 5, 3\). Return \(T, 4, D\) or \(4, D\). Under --pad-batches"),
        (batch_first(4), r"Return \(T, B, D\), not \(B, T, D\)"),
        (lambda seeds: {"actions": np.zeros(3)}, r"shape \(3,\)"),
        (lambda seeds: {"actions": np.zeros((seeds[0], 4, 3))}, "chunks of the same length"),
        (lambda seeds: {"actions": np.zeros((4, 3)), str(seeds[0]): 0}, "their keys differ"),
        (lambda seeds: np.zeros((4, 3)), "Return a dict"),
    ],
)
def test_a_reply_that_cannot_be_cut_or_joined_is_explained(reply_to, message):
    with pytest.raises((ValueError, TypeError), match=message):
        padded(Returning(reply_to), 4).infer(seeded(1, 2, 3, 4, 5, 6))


def test_the_server_merges_requests_into_whole_padded_batches():
    model = Echo()
    requests = [seeded(1, 2, 3), seeded(4, 5, 6), seeded(7, 8)]
    with ExitStack() as stack:
        server = PolicyServer(model, port=0, max_batch_size=5, batch_wait_ms=PATIENCE_S * 1000, pad_batches=4)
        stack.enter_context(server)
        clients = [stack.enter_context(client_of(server.url)) for _ in requests]
        with ThreadPoolExecutor(len(requests)) as pool:
            replies = list(pool.map(lambda client, request: client.infer(request), clients, requests))
    assert [reply["actions"][0, :, 0].tolist() for reply in replies] == [[1, 2, 3], [4, 5, 6], [7, 8]]
    assert [len(call[SEED]) for call in model.calls] == [4, 4]


def test_padding_makes_a_network_s_trials_repeat_under_other_layouts():
    def play(name, pad_batches, **layout):
        model = Network()
        with PolicyServer(model, port=0, pad_batches=pad_batches) as server:
            robotrial.run(task=TOY, policy=server.url, num_episodes=9, videos="none", output_dir=name, **layout)
        return hashes(name), model.sizes

    narrow, narrow_sizes = play("narrow", 4, num_workers=1, num_envs=2, unbatched=True)
    wide, wide_sizes = play("wide", 4, num_workers=2, num_envs=5)
    unpadded, _ = play("unpadded", None, num_workers=1, num_envs=3)
    assert narrow_sizes == wide_sizes == {4}
    assert len(set(wide.values())) == 9
    assert narrow == wide
    assert not set(unpadded.values()) & set(wide.values())


def test_the_command_takes_the_flag():
    command = [sys.executable, "-m", "robotrial", "serve", "zero", "--pad-batches", "4", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            with client_of(process.stdout.readline().split()[-1]) as client:
                assert client.metadata["pad_batches"] == 4
                assert client.metadata["policy_class"] == "ZeroPolicy"
        finally:
            process.kill()

    with pytest.raises(InputError, match="--pad-batches is 100000"):
        serve.main(["missing:Model", "--pad-batches", "100000"])
