"""Asking a viewer over a real socket, and an environment and a policy for its tests."""

import io
import json
import pickle
import time
from contextlib import closing
from http.client import HTTPConnection, HTTPMessage
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

import av
import gymnasium
import numpy as np

from robotrial import BasePolicy
from robotrial.helpers import nested
from support.planted_moments import LENGTH, Ice

SLOW_ICE = "support.viewing:SlowIce-v0"
DIARIST = "support.viewing:Diarist"
FRAMES_BEFORE_THE_PAUSE = 15


class Answer(NamedTuple):
    status: int
    headers: HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        assert self.status == 200, self.text
        return json.loads(self.body)


def connect(url):
    return closing(HTTPConnection(urlsplit(url).netloc, timeout=120))


def get(url, address="", **headers):
    """Ask for an address below `url` exactly as it is written. In a header's name, `_` stands for `-`."""
    with connect(url) as connection:
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET", urlsplit(url).path + address, headers=headers)
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


def follow(url, link):
    """Ask for a link of the page at `url`."""
    return get(urljoin(url, link))


def frames_of(content):
    with av.open(io.BytesIO(content)) as video:
        return np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])


class SlowIce(Ice):
    """In the middle of a video, it waits while the file `pause` exists, and then fails if `spill` does."""

    def render(self):
        if self._steps == FRAMES_BEFORE_THE_PAUSE:
            while Path("pause").exists():
                time.sleep(0.02)
            if Path("spill").exists():
                raise RuntimeError("the paint is spilt")
        return super().render()


gymnasium.register("SlowIce-v0", SlowIce, max_episode_steps=LENGTH)


class Diarist(BasePolicy):
    """Writes down each observation with its reply, a chunk of three actions of this `width`, NaN at `breaks_at`."""

    batched = False
    reproducible = True

    def __init__(self, width, breaks_at=None, **metadata):
        self._width = width
        self._breaks_at = breaks_at
        self._metadata = metadata

    @property
    def metadata(self):
        return self._metadata

    def infer(self, obs):
        actions = np.random.default_rng(obs["__seed__"]).uniform(-0.5, 0.5, (3, self._width)).astype(np.float32)
        if obs["__step__"] == self._breaks_at:
            actions[:] = np.nan
        seen = {name: value for name, value in nested.leaves(obs, separator=".") if not name.startswith("__")}
        entry = _diary_entry(obs["__trial_id__"], obs["__step__"])
        if not entry.exists():  # A check of the policy may ask again.
            entry.write_bytes(pickle.dumps((seen, actions)))
        return {"actions": actions}


def read_diary(trial_id, step):
    """What the `Diarist` saw at a step, by the dotted names of the values, and what it sent."""
    return pickle.loads(_diary_entry(trial_id, step).read_bytes())


def _diary_entry(trial_id, step):
    return Path(f"diary_{trial_id}_{step}")
