"""A server, a world and a policy that misbehave when a file in the working directory says so.

Whoever takes the file commits the fault, so each strikes once. The policy and the server spare the probes of a run's
checks, as each of their faults is meant to hit a trial. Run as a script, this file is the server.
"""

import json
import logging
import os
import random
import sys
import threading
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

from robotrial import BasePolicy, PolicyServer
from robotrial.helpers.files import replacing
from robotrial.policies import codec
from robotrial.policies.clients import build_policy
from robotrial.policies.probes.requests import is_probe
from support.toy import Seeker, Toy

_REPLIES_PER_TURN = 8


def take(name):
    """Remove the file that orders a fault. Return whether this process got it, and so must commit the fault."""
    with suppress(FileNotFoundError):
        Path(name).unlink()
        return True
    return False


def hang_if(asked):
    """Block for good, if asked to."""
    if asked:
        threading.Event().wait()


class Hanging(Toy):
    """The toy task, which hangs on order: at its start, in a reset, or while it draws."""

    def make_world(self, options):
        hang_if(take("hang_at_start"))
        return super().make_world(options)

    def on_reset(self, episode):
        hang_if(take("hang_in_world"))

    def draw(self, episode, states):
        hang_if(take("hang_in_drawing"))
        return super().draw(episode, states)


class HangingSeeker(Seeker):
    """A policy that hangs on order."""

    def infer(self, obs):
        hang_if(take("hang_in_policy"))
        return super().infer(obs)


class Brittle(Seeker):
    """It returns NaN in every fifth episode: at once, or from its third step on."""

    def infer(self, obs):
        reply = super().infer(obs)
        first_broken_step = np.where(obs["index"] % 2 == 1, 2, 0)
        broken = (obs["index"] % 5 == 0) & (obs["__step__"] >= first_broken_step)
        reply["actions"][:, broken] = np.nan
        return reply


class Gambler(Seeker):
    """Unseeded: each try at a trial works half of the time. It writes every trial's draws to the file `draws`."""

    reproducible = False
    stateful = True

    def __init__(self):
        super().__init__()
        self._works = {}

    def infer(self, obs):
        for trial in obs["__trial_id__"][obs["__reset__"]].tolist():
            self._works[trial] = random.SystemRandom().random() < 0.5
            if not is_probe(obs):
                with Path("draws").open("a") as file:
                    file.write(f"{trial} {int(self._works[trial])}\n")
        self.losing = np.array([not self._works[trial] for trial in obs["__trial_id__"].tolist()])
        return {"actions": super().infer(obs)["actions"] * ~self.losing[:, None]}


def first_draws():
    """Return whether the gambler's first try at each trial worked, which an undisturbed run would have scored."""
    draws = {}
    for line in Path("draws").read_text().splitlines():
        trial, works = map(int, line.split())
        draws.setdefault(trial, bool(works))
    return draws


class UnrulyPolicy(BasePolicy):
    """Wraps a policy, and breaks down on order. If that policy knows when it is losing, it waits for such a try."""

    def __init__(self, policy):
        self._policy = policy
        self.reproducible = policy.reproducible
        self.stateful = policy.stateful

    @property
    def metadata(self):
        return self._policy.metadata

    def infer(self, obs):
        reply = self._policy.infer(obs)
        losing = getattr(self._policy, "losing", np.ones(len(obs["__step__"]), dtype=bool))
        if is_probe(obs) or not losing.any():
            return reply
        if take("raise_in_policy"):
            raise RuntimeError("IK did not converge")
        if take("exit_in_policy"):
            os._exit(1)
        if take("nan_in_policy"):
            reply["actions"][:, losing] = np.nan
        if take("wrong_shape"):
            return {"actions": reply["actions"][..., :1]}
        return reply


class UnrulyServer(PolicyServer):
    """It removes the file `go` every few replies, and is slow without it. So a run cannot outrun its faults."""

    def __init__(self, policy, port, deadline_s, seed):
        super().__init__(policy, port=port)
        self.deadline_s = deadline_s
        self.random = random.Random(seed)
        self._replies = count(1)
        self._clients = 0
        self._counting = threading.Lock()
        self._count(0)

    def _answer_requests(self, connection):
        self._count(1)
        try:
            super()._answer_requests(_Tampered(connection, self))
        finally:
            self._count(-1)

    def _count(self, change):
        """Keep the number of connected clients in the file `clients`."""
        with self._counting, replacing(Path("clients")) as file:
            self._clients += change
            file.write(str(self._clients))

    def pace(self):
        """Hold a reply back until the file `go` exists, but for no more than a quarter of the client's deadline."""
        if Path("unpaced").exists():  # The last fault has struck.
            return
        end = time.monotonic() + self.deadline_s / 4
        while not Path("go").exists() and time.monotonic() < end:
            time.sleep(0.03)
        if next(self._replies) % _REPLIES_PER_TURN == 0:
            take("go")

    def garbage(self, reply):
        """Return something unreadable in place of a reply."""
        cut = reply[: self.random.randrange(len(reply))]
        return self.random.choice([cut, reply + b"\0", b"\xc1" + self.random.randbytes(999), b"\x90", "<html>502"])


class _Tampered:
    """A connection that paces the replies to trials, and spoils one on order."""

    def __init__(self, connection, server):
        self._connection = connection
        self._server = server
        self._is_trial_waiting = False
        self.close = connection.close

    def receive_request(self):
        request = self._connection.receive_request()
        self._is_trial_waiting = not is_probe(codec.decode(request))
        return request

    def send(self, reply):
        if self._is_trial_waiting:
            self._server.pace()
            if take("stall"):
                self._connection.recv()  # Until the client hangs up.
            elif take("late"):
                time.sleep(self._server.deadline_s * 1.5)
            elif take("garbage"):
                reply = self._server.garbage(reply)
        self._connection.send(reply)


if __name__ == "__main__":
    logging.disable()  # The faults are meant.
    name, *arguments = json.loads(sys.argv[1])
    server = UnrulyServer(UnrulyPolicy(build_policy(name)), *arguments)
    print(server.port, flush=True)
    with server:
        sys.stdin.read()  # So it ends with the test.
