"""A trial is not given up for a failure that another worker's request has brought into the server's call."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

import robotrial
from robotrial.helpers.errors import MergedCallError, PolicyCallError
from robotrial.policies.websocket import WebSocketClient
from robotrial.runner.queue import TRIES, TrialQueue

BAD_SEED = 13


class Superstitious(robotrial.BasePolicy):
    stateful = True

    def infer(self, obs):
        if BAD_SEED in obs["__seed__"]:
            raise ValueError("unlucky")
        return {"actions": np.zeros((3, len(obs["__seed__"]), 1))}


def ask(client, seed):
    return client.infer({"__seed__": np.array([seed]), "__trial_id__": np.array([seed])})


def test_a_client_learns_whether_its_failure_was_shared():
    with (
        robotrial.PolicyServer(Superstitious(), port=0, batch_wait_ms=60_000) as server,
        closing(WebSocketClient(server.url)) as innocent,
        closing(WebSocketClient(server.url)) as guilty,
        ThreadPoolExecutor(2) as threads,
    ):
        for call in [threads.submit(ask, innocent, 1), threads.submit(ask, guilty, BAD_SEED)]:
            with pytest.raises(MergedCallError, match="reported ValueError: unlucky"):
                call.result()

        assert ask(innocent, 1)["actions"].shape == (3, 1, 1)
        with pytest.raises(PolicyCallError, match="reported ValueError: unlucky") as alone:
            ask(guilty, BAD_SEED)
        assert not isinstance(alone.value, MergedCallError)


def test_only_a_failure_of_its_own_gives_a_trial_up():
    queue = TrialQueue([0])
    for _ in range(TRIES):
        assert queue.lose(queue.take([], 1), is_shared=True) == []
    assert queue.lose(queue.take([], 1)) == [0]
