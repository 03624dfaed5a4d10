"""Servers and stand-ins for the tests of the policy protocol."""

import asyncio
import threading
from contextlib import closing, contextmanager, suppress

import msgpack
import numpy as np
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

from robotrial.core.policy import SEED, BasePolicy
from robotrial.policies.websocket import WebSocketClient

PATIENCE_S = 60
"""For what must happen. No passing test waits this long."""


def client_of(url, timeout_s=PATIENCE_S, waits=(0.01, 0.01)):
    """Return a client that closes when its block ends, and hardly waits between reconnects."""
    return closing(WebSocketClient(url, timeout_s, waits))


def seeded(*seeds):
    """Return a request that holds only these seeds, one for each row."""
    return {SEED: np.array(seeds, dtype=np.int64)}


class Echo(BasePolicy):
    """Every action of a row is its seed. It raises for a negative one, and waits while `gate` is cleared."""

    def __init__(self, **attributes):
        self.calls = []
        self.entered = threading.Event()
        self.gate = threading.Event()
        self.gate.set()
        vars(self).update(attributes)

    def infer(self, obs):
        self.calls.append(obs)
        self.entered.set()
        self.gate.wait(PATIENCE_S)
        seeds = obs[SEED]
        if (seeds < 0).any():
            raise ValueError("a negative seed")
        return {"actions": np.tile(seeds[:, None].astype(np.float32), (3, 1, 8))}


def stock_pack(message):
    """Encode a message as openpi does. It is written apart from our codec, so that the two check each other."""

    def array(value):
        return {b"__ndarray__": True, b"data": value.tobytes(), b"dtype": value.dtype.str, b"shape": value.shape}

    return msgpack.packb(message, default=array)


def stock_unpack(data):
    """Decode a message as openpi does."""

    def array(value):
        if b"__ndarray__" in value:
            return np.ndarray(value[b"shape"], value[b"dtype"], value[b"data"])
        if b"__npgeneric__" in value:
            return np.dtype(value[b"dtype"]).type(value[b"data"])
        return value

    return msgpack.unpackb(data, object_hook=array)


@contextmanager
def stock_server(answer, greeting=None, port=0, **options):
    """Yields the address of a server that, like openpi's, calls `answer` on its event loop.

    `answer` returns a reply, a raw frame, or `None` to hang up.
    """

    def frame(message):
        return stock_pack(message) if isinstance(message, dict) else message

    async def handle(connection):
        with suppress(ConnectionClosed):
            await connection.send(frame(greeting or {}))
            while True:
                request = stock_unpack(await connection.recv())
                reply = answer(request)
                if reply is None:
                    break
                await connection.send(frame(reply))

    async def start():
        return await serve(handle, "127.0.0.1", port, compression=None, max_size=None, close_timeout=0.1, **options)

    async def stop():
        server.close()
        await server.wait_closed()

    with closing(asyncio.new_event_loop()) as loop:
        server = loop.run_until_complete(start())
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            asyncio.run_coroutine_threadsafe(stop(), loop).result(PATIENCE_S)
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
