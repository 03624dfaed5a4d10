"""The wire, against vla-eval's own server loop and against servers that break its rules."""

import threading
from contextlib import closing, contextmanager, suppress
from urllib.parse import urlsplit

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support.commands import wait_for
from support.policy_servers import stock_server
from support.vla_eval_servers import PATIENCE_S, serving, stand_in, stock
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from robotrial.core.policy import RESET, SEED, SLOT, STEP, TRIAL_ID
from robotrial.helpers.errors import InputError, PolicyCallError, PolicyUnavailableError
from robotrial.policies import connecting, websocket
from robotrial.policies.vla_eval import messages
from robotrial.policies.vla_eval.client import VlaEvalClient

pytestmark = pytest.mark.xdist_group("vla-eval")


def client_of(url, timeout_s=PATIENCE_S):
    return closing(VlaEvalClient(url, timeout_s, (0.01, 0.01)))


def request(steps, trials=None):
    """A batch with one row for each slot from 0 up. Each row's state is its trial."""
    steps = np.array(steps)
    slots = np.arange(len(steps))
    trials = slots if trials is None else np.array(trials)
    return {"states": trials[:, None], SLOT: slots, TRIAL_ID: trials, SEED: trials, STEP: steps, RESET: steps == 0}


def count(observation, context):
    """A chunk of three actions, each of which names its trial and its step."""
    return [[observation["states"][0], context.step + offset] for offset in range(3)]


@contextmanager
def scripted(answer, **hello):
    """Yield the address of a server that replies to each observation with the frames of `answer(seq)`."""

    def handle(connection):
        with suppress(ConnectionClosed):
            for frame in connection:
                message = msgpack.unpackb(frame)
                if message["type"] == "hello":
                    connection.send(messages.encode("hello", {"protocol_version": 1} | hello, message["seq"]))
                if message["type"] == "observation":
                    for reply in answer(message["seq"]):
                        connection.send(reply)

    with serve(handle, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"vla-eval://127.0.0.1:{server.socket.getsockname()[1]}"


NUMBERS = (
    arrays.boolean_dtypes() | arrays.integer_dtypes() | arrays.unsigned_integer_dtypes() | arrays.floating_dtypes()
)


@given(arrays.arrays(NUMBERS, arrays.array_shapes(max_dims=2, min_side=0)))
def test_arrays_cross_the_stock_codec_in_both_directions(array):
    codec = stock("protocol.messages")
    mirrored = array[..., ::-1]
    there = codec.unpack_message(messages.encode("observation", {"value": mirrored, "text": np.str_("é")}, 3))
    back = messages.decode(codec.pack_message(there))
    assert (back.type, back.seq, back.payload["text"]) == ("observation", 3, "é")
    np.testing.assert_array_equal(back.payload["value"], mirrored, strict=True)


@given(st.binary(max_size=30) | st.just("text"))
def test_any_other_frame_is_a_value_error(frame):
    with pytest.raises(ValueError, match="no message of vla-eval"):
        messages.decode(frame)


def test_all_requests_of_a_batch_are_in_flight_at_once():
    def predict(observation, context):
        wait_for(lambda: len(model.payloads("observation")) == 5, PATIENCE_S)
        return count(observation, context)

    model = stand_in(predict, chunk_size=3, max_batch_size=5)
    with serving(model) as url, client_of(url) as client:
        reply = client.infer(request([0] * 5))
    assert max(model.batch_sizes) > 1
    assert reply["actions"].tolist() == [[trial, 0] for trial in range(5)]
    assert [list(observation) for observation in model.payloads("observation")] == [["states"]] * 5


def test_each_trial_has_its_own_chunk_whenever_it_starts():
    rng = np.random.default_rng(0)
    steps = np.zeros(4, dtype=int)
    trials = np.arange(4)
    with serving(stand_in(count, chunk_size=3)) as url, client_of(url) as client:
        for _ in range(30):
            actions = client.infer(request(steps, trials))["actions"]
            np.testing.assert_array_equal(actions, np.column_stack([trials, steps]))

            has_ended = rng.random(4) < 0.3
            for trial in trials[has_ended & (rng.random(4) < 0.5)]:  # The others are abandoned.
                client.end_trial(trial, True)
            steps = np.where(has_ended, 0, steps + 1)
            trials = np.where(has_ended, trials + 4, trials)
    assert client.reconnections == 0


def test_a_server_without_a_chunk_size_gives_whole_chunks():
    with serving(stand_in(count)) as url, client_of(url) as client:
        assert client.infer(request([0, 0]))["actions"].shape == (3, 2, 2)

    uneven = stand_in(lambda observation, _: np.zeros((1 + observation["states"][0], 2)))
    with serving(uneven) as url, client_of(url) as client, pytest.raises(InputError, match="--unbatched"):
        client.infer(request([0, 0]))


@pytest.mark.parametrize("where", ["episode_start", "observation"])
def test_an_error_fails_the_call_and_keeps_the_connections_in_step(where):
    faults = [ValueError("out of memory")]

    def fail_once(*_):
        if faults:
            raise faults.pop()

    def predict(observation, context):
        fail_once()
        return count(observation, context)

    model = stand_in(predict, on_start=fail_once if where == "episode_start" else None, chunk_size=3)
    with serving(model) as url, client_of(url) as client:
        with pytest.raises(PolicyCallError, match=f"{where}_failed: ValueError: out of memory"):
            client.infer(request([0, 0, 0]))
        assert client.infer(request([0, 0, 0]))["actions"].tolist() == [[0, 0], [1, 0], [2, 0]]
    assert client.reconnections == 0
    assert len(model.payloads("observation")) == 6


def test_a_late_reply_is_never_taken_for_the_next():
    gate = threading.Event()

    def predict(observation, context):
        gate.wait(PATIENCE_S)
        return count(observation, context)

    with serving(stand_in(predict, chunk_size=3)) as url, client_of(url) as client:
        client._timeout_s = 0.05
        with pytest.raises(PolicyCallError, match="raise --policy-timeout-s"):
            client.infer(request([0], [7]))
        client._timeout_s = PATIENCE_S
        gate.set()
        assert client.infer(request([0], [8]))["actions"].tolist() == [[8, 0]]


def test_a_new_server_gets_no_request_of_an_old_episode():
    with serving(stand_in(count, chunk_size=3)) as url:
        client = VlaEvalClient(url, PATIENCE_S, (0.01,))
        client.infer(request([0, 0]))

    second = stand_in(count, chunk_size=3)
    with serving(second, urlsplit(url).port), closing(client):
        for message in ("dropped the connection", "in the midst of an episode"):
            with pytest.raises(PolicyCallError, match=message):
                client.infer(request([1, 1]))
        assert second.events == []
        assert client.infer(request([0, 0]))["actions"].tolist() == [[0, 0], [1, 0]]
    assert (client.reconnections, client.repeated_calls) == (1, 0)


def test_a_server_that_changes_between_episodes_is_noticed():
    with serving(stand_in(count)) as url:
        client = VlaEvalClient(url, PATIENCE_S, (0.01,))
    port = urlsplit(url).port

    with serving(stand_in(count), port):
        client.infer(request([0]))
        client.end_trial(0, False)
    assert client.reconnections == 1

    other = stand_in(count, params={"send_state": True})
    with serving(other, port), pytest.raises(PolicyUnavailableError, match=r"Another policy .* observation_params"):
        client.infer(request([0]))
    with pytest.raises(PolicyUnavailableError, match=f"Cannot reach the policy server at {url}"):
        client.infer(request([0]))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda seq: [messages.encode("action", {}, seq - 1)], "answered message 3 with the action for message 2"),
        (lambda seq: [messages.encode("hello", {}, seq)], "with the hello"),
        (lambda seq: ["Traceback"], "cannot be read"),
        (lambda seq: [msgpack.packb({"type": "action", "seq": seq, "payload": 1})], "cannot be read"),
    ],
)
def test_a_reply_that_answers_nothing_fails_the_call(answer, message):
    with scripted(answer) as url, client_of(url) as client, pytest.raises(PolicyCallError, match=message):
        client.infer(request([0]))


def test_a_second_reply_is_not_played():
    with scripted(lambda seq: [messages.encode("action", {"actions": [0]}, seq)] * 2) as url, client_of(url) as client:
        client.infer(request([0]))
        with pytest.raises(PolicyCallError, match=r"answers no request|for message 3"):
            client.infer(request([1]))


@pytest.mark.parametrize(
    ("hello", "message"), [({"protocol_version": 2}, "version 2"), ({"action_spec": {"gripper": 1}}, "action_spec")]
)
def test_a_hello_that_cannot_be_followed_is_refused(hello, message):
    with scripted(list, **hello) as url, pytest.raises(InputError, match=message):
        connecting.connect(url, PATIENCE_S)


def test_the_wrong_scheme_names_the_right_one(monkeypatch, caplog):
    with stock_server(lambda _: None) as url, pytest.raises(InputError, match="write ws://HOST:PORT"):
        connecting.connect(url.replace("ws", "vla-eval"), PATIENCE_S)

    monkeypatch.setattr(websocket, "_USUAL_GREETING_S", 0.01)
    with serving(stand_in(count)) as url, pytest.raises(PolicyUnavailableError):
        websocket.WebSocketClient(url.replace("vla-eval", "ws"), 0.5, ())
    assert "write vla-eval://HOST:PORT" in caplog.text


@pytest.mark.parametrize("place", ["", "127.0.0.1", "127.0.0.1:0", "127.0.0.1:70000", ":8000", "127.0.0.1:port"])
def test_a_malformed_address_is_refused(place):
    with pytest.raises(InputError, match="vla-eval://HOST:PORT"):
        connecting.check_address(f"vla-eval://{place}")
