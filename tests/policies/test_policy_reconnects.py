"""Clients count each new connection and each request that a model may have got twice, and results say so."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from threading import Event
from urllib.parse import urlsplit

import numpy as np
import pytest
from support.commands import read_json
from support.gr00t_server import Gr00tServer, split_actions
from support.policy_servers import PATIENCE_S, Echo, client_of, seeded, stock_server
from support.toy import STEP, TOY

import robotrial
from robotrial.helpers.errors import PolicyCallError
from robotrial.policies.gr00t.client import Gr00tClient
from robotrial.policies.server import PolicyServer

UNKNOWN = "reconnected to a server that it cannot identify"


def counts(client):
    return client.reconnections, client.repeated_calls


def test_each_request_that_is_sent_again_is_counted():
    replies = iter([{}, None, None, {}])
    with stock_server(lambda obs: next(replies)) as url, client_of(url) as client:
        client.infer({})
        assert counts(client) == (0, 0)
        client.infer({})
        assert counts(client) == (2, 2)


def test_a_server_that_was_replaced_between_two_calls_gets_the_request_once():
    with PolicyServer(Echo(), port=0) as first, client_of(first.url) as client:
        client.infer(seeded(1))
        first.shutdown()
        with PolicyServer(policy := Echo(), port=first.port):
            client.infer(seeded(2))
    assert (client.reconnections, len(policy.calls)) == (1, 1)


def test_a_new_connection_after_an_error_counts_unless_the_server_shows_that_it_is_the_same():
    replies = iter(["Traceback", {}])
    with PolicyServer(Echo(), port=0) as ours, stock_server(lambda obs: next(replies)) as stock:
        for url, reconnections in ((ours.url, 0), (stock, 1)):
            with client_of(url) as client:
                with pytest.raises(PolicyCallError):
                    client.infer(seeded(-1))
                client.infer(seeded(1))
            assert counts(client) == (reconnections, 0)


def test_the_servers_retry_of_a_merged_call_is_counted():
    policy = Echo()
    server = PolicyServer(policy, port=0, batch_wait_ms=1000 * PATIENCE_S)
    with server, client_of(server.url) as good, client_of(server.url) as bad, ThreadPoolExecutor() as threads:
        failing = threads.submit(bad.infer, seeded(-1))
        reply = good.infer(seeded(1))
        assert isinstance(failing.exception(), PolicyCallError)
    assert [len(call["__seed__"]) for call in policy.calls] == [2, 1, 1]
    assert counts(good) == (0, 1)
    assert sorted(reply) == ["actions", "server_timing"]


def test_the_gr00t_client_counts_a_server_that_died_in_a_call():
    died = Event()

    def die(obs, seed):
        died.set()
        raise SystemExit

    request = {"state.x": np.zeros((1, 1), np.float32), "__seed__": np.int64(0)}
    with ExitStack() as stack:
        with Gr00tServer(die, ["state.x"]) as first:
            client = stack.enter_context(closing(Gr00tClient(first.url)))
            reply = stack.enter_context(ThreadPoolExecutor()).submit(client.infer, request)
            assert died.wait(PATIENCE_S)
        with Gr00tServer(lambda obs, seed: split_actions(np.zeros((1, 2, 12))), ["state.x"], port=first.port):
            reply.result()
            assert counts(client) == (1, 1)
            client.infer(request)
            assert counts(client) == (1, 1)


@contextmanager
def replaced_server(first, second, trials, greeting=None):
    """Yields the address of a stock server that dies in the first call after so many trials. Another takes its port."""
    dying = Event()
    finished = Event()
    seen = set()
    listeners = []

    def answer(obs):
        seen.add(int(obs["__trial_id__"]))
        if len(seen) <= trials:
            return first(obs)
        listeners[0].close()  # First, or it could accept a connection that nothing ever closes.
        dying.set()
        return None

    def keep_listener(connection, request):
        listeners.append(connection.server.server)

    def take_over():
        dying.wait()
        stack.close()
        with stock_server(second, greeting, port=urlsplit(url).port):
            finished.wait()

    stack = ExitStack()
    url = stack.enter_context(stock_server(answer, greeting, process_request=keep_listener))
    with ThreadPoolExecutor() as threads:
        replacing = threads.submit(take_over)
        try:
            yield url
        finally:
            dying.set()
            finished.set()
    replacing.result()


def seek(obs):
    return {"actions": obs["offset"] / STEP}


def idle(obs):
    return {"actions": np.zeros((10, 2))}


@pytest.mark.parametrize("greeting", [None, {"checkpoint": "a"}])
def test_a_run_says_which_trials_an_unknown_server_played(greeting):
    options = {"num_episodes": 6, "num_envs": 1, "num_workers": 1, "episode_length_s": 2, "videos": "none"}
    with replaced_server(seek, idle, trials=3, greeting=greeting) as url:
        robotrial.run(task=TOY, policy=url, output_dir="out", **options)
    records = read_json("out/eval_episodes.json")
    replaced = [record["episode_index"] for record in records if not record["success"]]
    assert [record["episode_index"] for record in records if record["after_reconnect"]] == replaced
    assert len(replaced) == 3
    assert sorted(record["repeated_calls"] for record in records) == [0, 0, 0, 0, 0, 1]
    notes = [note for note in read_json("out/summary.json")["notes"] if UNKNOWN in note]
    assert len(notes) == (greeting is None)
    assert all(f"3 of the episodes ({replaced[0]}" in note for note in notes)


def test_a_separate_high_level_is_watched_too():
    replies = iter([None, {"hl_model_text": ["done"]}])
    with stock_server(lambda obs: next(replies), {"obs_mode": "state"}) as url:
        options = {"num_episodes": 1, "videos": "none", "output_dir": "out"}
        robotrial.run(problem="stack2", policy="oracle", high_level=url, **options)
    (record,) = read_json("out/eval_episodes.json")
    assert (record["after_reconnect"], record["repeated_calls"], record["in_doubt"]) == (True, 1, True)
    assert UNKNOWN in " ".join(read_json("out/summary.json")["notes"])
