"""Large requests, which bypass the WebSocket library's copies, against that library at the other end."""

import gc
import socket
import tracemalloc
from contextlib import ExitStack

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.policy_servers import PATIENCE_S, Echo, client_of, seeded, stock_pack, stock_server
from websockets.client import ClientProtocol
from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame, Opcode
from websockets.sync.client import connect
from websockets.uri import parse_uri

from robotrial.helpers import nested
from robotrial.policies import codec
from robotrial.policies.server import PolicyServer
from robotrial.policies.websocket import INSTANCE_HEADER

LARGE = 2**16


def noise(num_bytes, seed=0):
    return np.random.default_rng(seed).integers(0, 256, num_bytes, dtype=np.uint8)


def request_with(image):
    return seeded(1) | {"images": {"front": image}}


def images_seen(policy):
    return [call["images"]["front"].tobytes() for call in policy.calls]


def contents(message):
    """What each value of a message is, in a form that can be compared."""
    described = {}
    for path, value in nested.paths(message):
        is_array = isinstance(value, np.ndarray)
        described[path] = (value.dtype, value.shape, value.tobytes()) if is_array else (type(value), value)
    return described


@st.composite
def arrays_near_the_limit(draw):
    dtype = np.dtype(draw(st.sampled_from(["u1", "<i2", ">f4", "<f8"])))
    num_rows = LARGE // (2 * dtype.itemsize) + draw(st.integers(-1, 1))
    array = noise(num_rows * 2 * dtype.itemsize, draw(st.integers(0, 9))).view(dtype).reshape(num_rows, 2)
    return array.T if draw(st.booleans()) else array


values = arrays_near_the_limit() | st.sampled_from([None, 7, "text", [1, 2], bytes(LARGE), "x" * LARGE])
keys = st.text(max_size=3) | st.sampled_from([0, b"data"])
messages = st.dictionaries(keys, values | st.dictionaries(keys, values, max_size=3), max_size=3)


@settings(max_examples=50)
@given(messages)
def test_the_pieces_are_openpis_bytes_and_come_back_aligned_and_read_only(message):
    pieces = codec.encode_pieces(message)
    assert all(len(piece) > 0 for piece in pieces)
    assert b"".join(pieces) == stock_pack(message)

    back = codec.decode(memoryview(bytearray(stock_pack(message))))
    assert contents(back) == contents(message)
    for _, value in nested.paths(back):
        if isinstance(value, np.ndarray):
            assert value.flags.aligned
            assert not value.flags.writeable


def test_a_large_map_with_many_keys_comes_back():
    message = {str(index): index for index in range(20)} | request_with(noise(LARGE))
    assert contents(codec.decode(codec.encode(message))) == contents(message)


LARGE_MESSAGE = stock_pack(request_with(noise(LARGE)))
DAMAGED = {
    "cut": LARGE_MESSAGE[:-1],
    "trailing": LARGE_MESSAGE + b"\0",
    "deep": b"\x81\0" * LARGE + b"\0",
    "text as data": msgpack.packb({"a": {b"__ndarray__": True, b"data": "x" * LARGE, b"dtype": "u1", b"shape": [-1]}}),
    "objects": msgpack.packb({"a": {b"__ndarray__": True, b"data": bytes(LARGE), b"dtype": "O", b"shape": [-1]}}),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_large_message_is_a_value_error(damage):
    with pytest.raises(ValueError, match="not openpi's msgpack"):
        codec.decode(DAMAGED[damage])


def test_a_request_takes_memory_once_on_its_way_to_the_policy():
    image = noise(100 * LARGE).reshape(1, -1)
    with PolicyServer(Echo(), port=0) as server, client_of(server.url) as client:
        tracemalloc.start()
        try:
            client.infer(request_with(image))
            _, peak_bytes = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert image.nbytes < peak_bytes < 1.5 * image.nbytes


def test_images_that_a_policy_keeps_outlast_later_requests_and_the_connection():
    policy = Echo()
    images = [noise(LARGE, seed) for seed in range(5)]
    with PolicyServer(policy, port=0) as server, client_of(server.url) as client:
        for image in images:
            client.infer(request_with(image))
    gc.collect()
    assert images_seen(policy) == [image.tobytes() for image in images]


def test_a_stock_client_may_mix_sizes_fragments_and_pings_without_waiting_for_replies():
    policy = Echo()
    images = [noise(size, size) for size in (0, 200, *range(LARGE, LARGE + 4), 1, 20 * LARGE)]
    with PolicyServer(policy, port=0) as server, connect(server.url, proxy=None) as connection:
        connection.recv(PATIENCE_S)
        for image in images:
            message = stock_pack(request_with(image))
            connection.send(message)
            connection.send([message[:-9], message[-9:]])
            assert connection.ping().wait(PATIENCE_S)
        for _ in range(2 * len(images)):
            assert "actions" in codec.decode(connection.recv(PATIENCE_S))

    sent = [image.tobytes() for image in images]
    assert images_seen(policy)[0::2] == sent
    assert images_seen(policy)[1::2] == sent


@pytest.mark.parametrize("is_older_robotrial", [False, True])
def test_a_server_that_reads_with_the_library_gets_the_images_between_its_pings(is_older_robotrial):
    def add_header(connection, request, response):
        if is_older_robotrial:
            response.headers[INSTANCE_HEADER] = "older"

    image = noise(50 * LARGE)
    options = {"process_response": add_header, "ping_interval": 0.001}
    with stock_server(lambda request: request["images"], **options) as url, client_of(url) as client:
        for _ in range(5):
            assert np.array_equal(client.infer(request_with(image))["front"], image)
        assert client.repeated_calls == 0


@pytest.mark.parametrize(("excess", "is_taken"), [(0, True), (1, False)])
def test_the_limit_on_requests_holds_to_the_byte(excess, is_taken):
    limit_mb = (len(LARGE_MESSAGE) - excess) / 2**20
    with PolicyServer(Echo(), port=0, max_request_mb=limit_mb) as server, connect(server.url, proxy=None) as connection:
        connection.recv(PATIENCE_S)
        if is_taken:
            connection.send(LARGE_MESSAGE)
            assert "actions" in codec.decode(connection.recv(PATIENCE_S))
        else:
            with pytest.raises(ConnectionClosed, match="1009"):  # noqa: PT012
                connection.send(LARGE_MESSAGE)
                connection.recv(PATIENCE_S)


@pytest.mark.parametrize("num_sent", [1, 5, 12, 14, LARGE])
def test_a_client_that_hangs_up_inside_a_frame_is_counted_as_gone_and_reaches_no_policy(num_sent):
    policy = Echo()
    policy.reset = policy.entered.set
    frame = Frame(Opcode.BINARY, LARGE_MESSAGE).serialize(mask=True)
    with PolicyServer(policy, port=0) as server, connect(server.url, proxy=None) as connection:
        connection.recv(PATIENCE_S)
        connection.socket.sendall(frame[:num_sent])
        connection.socket.shutdown(socket.SHUT_WR)
        assert policy.entered.wait(PATIENCE_S)
    assert policy.calls == []


def test_a_request_that_follows_the_handshake_at_once_is_read_whole():
    policy = Echo()
    with ExitStack() as stack:
        server = stack.enter_context(PolicyServer(policy, port=0))
        raw = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        handshake = ClientProtocol(parse_uri(server.url)).connect().serialize()
        raw.sendall(handshake + Frame(Opcode.BINARY, LARGE_MESSAGE).serialize(mask=True))
        assert policy.entered.wait(PATIENCE_S)
        raw.shutdown(socket.SHUT_WR)
    assert images_seen(policy) == [noise(LARGE).tobytes()]
