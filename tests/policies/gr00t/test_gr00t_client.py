import io
import pickle
import socket
import threading
from contextlib import closing

import msgpack
import numpy as np
import pytest
from gr00t_world import KitchenWorld
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal
from support.gr00t_server import FORK_KEYS, NVIDIA_KEYS, Gr00tServer, split_actions
from support.still_world import turn_of

from robotrial.helpers import extras
from robotrial.helpers.errors import InputError, PolicyCallError, PolicyUnavailableError
from robotrial.policies.choice import check_policy, fetch_metadata, make_actor
from robotrial.policies.gr00t import dialects
from robotrial.policies.gr00t.client import Gr00tClient
from robotrial.runner.config import RunConfig
from robotrial.workflows import doctor

SERVERS = [("n1.5", False), ("n1.6", False), ("n1.6", True), ("n1.7", False), ("n1.7", True)]
STATE = ["state.base_position"]
ROW = {"state.base_position": np.zeros((1, 3), np.float32), "__seed__": np.int64(7)}


def echo(obs, seed):
    """Column 0 is the base position, 1 the seed, and 2 the step."""
    vectors = np.zeros((len(obs["state.base_position"]), 16, 12))
    vectors[..., 0], vectors[..., 1], vectors[..., 2] = obs["state.base_position"][..., 0], seed or -1, np.arange(16)
    return split_actions(vectors)


def actor_of(server, **flags):
    return closing(make_actor(server.url, RunConfig(**flags), None))


@pytest.mark.parametrize("takes_seed", [False, True])
@pytest.mark.parametrize("keys", [FORK_KEYS, NVIDIA_KEYS], ids=["fork", "nvidia"])
@pytest.mark.parametrize(("dialect", "nested"), SERVERS)
def test_each_dialect_layout_and_key_scheme_is_found_and_spoken(dialect, nested, keys, takes_seed):
    server = Gr00tServer(echo, keys, dialect=dialect, nested=nested, takes_seed=takes_seed)
    with server, actor_of(server) as actor:
        actions = actor.act(KitchenWorld(), turn_of(0, 2)).actions
    assert actions.shape == (16, 2, 12)
    assert actions[5, :, :3].tolist() == [[2, 100 if takes_seed else -1, 5], [202, 102 if takes_seed else -1, 5]]
    assert server.endpoints == ["ping", "get_modality_config", "get_action", "get_action"]
    assert actor.metadata["dialect"] == dialect
    assert ("reproducible" in actor.metadata) == takes_seed
    assert ("does not take seeds" in " ".join(actor.metadata.get("notes", []))) != takes_seed
    if dialect != "n1.5":
        data = server.last_request["data"]
        assert set(data["observation"]) == ({"video", "state", "language"} if nested else set(keys))
        assert data["options"] == ({"seed": 102} if takes_seed else None)


@pytest.mark.parametrize(("takes_seed", "requests"), [(False, 1), (True, 3)])
def test_batches_change_no_action_and_are_never_sent_with_a_seed(takes_seed, requests):
    with Gr00tServer(echo, takes_seed=takes_seed) as server:
        with actor_of(server, batched=True) as actor:
            together = actor.act(KitchenWorld(), turn_of(3, 1, 2)).actions
        assert server.endpoints.count("get_action") == requests
        with actor_of(server) as actor:
            assert_array_equal(together[:, 1:2], actor.act(KitchenWorld(), turn_of(1)).actions)


def test_doctor_greets_it(monkeypatch):
    monkeypatch.setitem(extras.MODULES, "blocks", ("no_such_simulator",))  # Spares the slow checks.
    with Gr00tServer(echo, STATE) as server:
        *_, finding = doctor.examine(server.url)
    assert (finding.status, "GR00T" in finding.detail) == (doctor.OK, True)


def test_a_late_reply_is_not_taken_for_the_next():
    release = threading.Event()
    server = Gr00tServer(lambda obs, seed: release.wait(60) and echo(obs, seed), STATE, takes_seed=True)
    with server, closing(Gr00tClient(server.url)) as client:
        client.timeout_s = 0.2
        with pytest.raises(PolicyCallError, match=r"within 0\.2 s"):
            client.infer(ROW)
        release.set()
        client.timeout_s = 60
        assert client.infer(ROW | {"__seed__": np.int64(8)})["action.end_effector_position"][0, 1] == 8


@pytest.mark.parametrize("listens", [False, True])
def test_an_absent_server_fails_long_before_the_deadline(listens):
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        if listens:
            taken.listen()
        with pytest.raises(PolicyUnavailableError, match="no ZeroMQ server"):
            Gr00tClient(f"gr00t://127.0.0.1:{taken.getsockname()[1]}", timeout_s=1e6, connect_timeout_s=0.2)


def test_a_server_that_dies_during_a_call_fails_long_before_the_deadline():
    def die(obs, seed):
        raise SystemExit

    with Gr00tServer(die, STATE) as server, closing(Gr00tClient(server.url, 1e6, connect_timeout_s=2)) as client:
        with pytest.raises(PolicyUnavailableError, match="Cannot reach"):
            client.infer(ROW)
        assert server.endpoints[-1] == "get_action"


def test_a_restarted_server_is_used_only_if_it_is_the_same_policy():
    with Gr00tServer(echo, STATE, checkpoint="a") as first:
        client = Gr00tClient(first.url)
        before = client.infer(ROW)
    with closing(client):
        with Gr00tServer(echo, STATE, checkpoint="a", port=first.port, nested=True):
            np.testing.assert_equal(client.infer(ROW), before)
        other = Gr00tServer(echo, STATE, checkpoint="b", port=first.port)
        with other, pytest.raises(PolicyUnavailableError, match="Another policy"):
            client.infer(ROW)


def test_a_servers_error_fails_only_that_call():
    server = Gr00tServer(lambda obs, seed: echo(obs, 1 / (seed - 7)), STATE, takes_seed=True)
    with server, closing(Gr00tClient(server.url)) as client:
        with pytest.raises(PolicyCallError, match="reported division by zero"):
            client.infer(ROW)
        assert client.infer(ROW | {"__seed__": np.int64(8)})["action.base_motion"].shape == (16, 4)


def test_the_token_comes_from_the_environment_and_is_not_kept(monkeypatch):
    monkeypatch.delenv("ROBOTRIAL_API_KEY", raising=False)
    with Gr00tServer(echo, api_token="sesame") as server:
        with pytest.raises(InputError, match="ROBOTRIAL_API_KEY"):
            fetch_metadata(RunConfig(policy=server.url))
        monkeypatch.setenv("ROBOTRIAL_API_KEY", "sesame\n")
        assert "sesame" not in str(fetch_metadata(RunConfig(policy=server.url)))


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("kind", ["pickle", "archive", "error"])
def test_the_pickle_dialect_is_refused_unread(kind, tmp_path):
    pickled = pickle.dumps(Touch(tmp_path / "ran"))
    server = Gr00tServer(echo)
    server.answer = lambda frame: {"pickle": pickled, "archive": b"PK\x03\x04" + pickled, "error": b"ERROR"}[kind]
    with server, pytest.raises(InputError, match="pickle protocol"):
        Gr00tClient(server.url)
    assert not (tmp_path / "ran").exists()


def test_object_arrays_are_refused_unread(tmp_path):
    array = np.array([Touch(tmp_path / "ran")])
    np.save(file := io.BytesIO(), array)
    for item in (
        {"__ndarray_class__": True, "as_npy": file.getvalue()},
        {b"nd": True, b"type": [["", "|O"]], b"kind": b"O", b"shape": [1], b"data": pickle.dumps(array)},
        {b"nd": True, b"type": "|O", b"kind": b"", b"shape": [1], b"data": bytes(8)},
    ):
        with pytest.raises(ValueError, match=r"(?i)object"):
            dialects.decode(msgpack.packb(item))
    assert not (tmp_path / "ran").exists()


@given(
    arrays.arrays(st.sampled_from(["u1", "<f4", ">f8", "i8", "?"]), arrays.array_shapes(min_side=0, max_side=4)),
    st.sampled_from(["n1.5", "n1.6", "n1.7"]),
)
def test_arrays_survive_each_dialect(array, dialect):
    assert_array_equal(dialects.decode(dialects.encode({"a": array.T}, dialect))["a"], array.T, strict=True)


def test_a_server_that_is_not_gr00t_or_wants_history_is_refused():
    server = Gr00tServer(echo)
    server.answer = lambda frame: msgpack.packb({"hello": 1})
    with server, pytest.raises(PolicyUnavailableError, match="no known dialect"):
        Gr00tClient(server.url)
    with Gr00tServer(echo, offsets=(-4, 0)) as server, pytest.raises(InputError, match=r"steps \[-4, 0\]"):
        Gr00tClient(server.url)


@pytest.mark.parametrize("url", ["gr00t://", "gr00t://127.0.0.1", "gr00t://127.0.0.1:70000", "gr00t://*:1"])
def test_a_bad_address_is_refused(url):
    with pytest.raises(InputError, match="gr00t://HOST:PORT"):
        check_policy(RunConfig(policy=url), None)


def test_a_missing_extra_is_named_before_a_server_is_started(monkeypatch):
    monkeypatch.setitem(extras.MODULES, "gr00t", ("no_such_module",))
    with pytest.raises(InputError, match="'gr00t' extra"):
        check_policy(RunConfig(policy="gr00t://127.0.0.1:{port}", serve="serve {port}"), None)
