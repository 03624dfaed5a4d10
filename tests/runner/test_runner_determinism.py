"""In the blocks world, with cameras: a trial depends on nothing but itself."""

import signal
import threading
import zlib

import numpy as np
from support.commands import hashes, started

import robotrial
from robotrial import BasePolicy, PolicyServer

RUN = "run --problem mix --num-episodes 7 --policy-seed 1,2 --episode-length-s 0.24 --videos none"


class Sensitive(BasePolicy):
    """One other pixel or seed gives other actions. With `stall_at`, that call waits for `go_on`."""

    reproducible = True

    def __init__(self, stall_at=None):
        self.stalled = threading.Event()
        self.go_on = threading.Event()
        self._calls = 0
        self._stall_at = stall_at

    def infer(self, obs):
        self._calls += 1
        if self._calls == self._stall_at:
            self.stalled.set()
            self.go_on.wait(240)
        chunks = []
        for row, seed in enumerate(obs["__seed__"]):
            pictures = [zlib.crc32(view["rgb"][row].tobytes()) for view in obs["images"].values()]
            assert len(set(pictures)) == 2
            noise = np.random.default_rng([seed, *pictures]).uniform(-0.1, 0.1, (3, 8))
            chunks.append(obs["agent"]["joint_pos"][row] + noise)
        return {"actions": np.stack(chunks, axis=1)}


def test_trajectories_are_equal_across_workers_batches_and_a_kill():
    stalling = Sensitive(stall_at=4)  # In the middle of the second pair of trials.
    with (
        PolicyServer(Sensitive(), port=0) as server,
        PolicyServer(stalling, port=0) as other,
        started(f"{RUN} --policy {server.url} --num-workers 1 --num-envs 1 --output-dir alone") as alone,
    ):
        with started(f"{RUN} --policy {other.url} --num-workers 1 --num-envs 2 --output-dir killed") as killed:
            killed.wait_for(lambda: stalling.stalled.is_set() and robotrial.load("killed").success.n)
            killed.signal(signal.SIGKILL)
            stalling.go_on.set()
            killed.end()
        assert 0 < robotrial.load("killed").n_unfinished < 14
        with (
            started("resume killed --num-envs 4") as resumed,
            started(f"{RUN} --policy {server.url} --num-workers 2 --num-envs 7 --output-dir wide") as wide,
        ):
            for command in (alone, resumed, wide):
                ended = command.end()
                assert ended.status == 0, ended
    assert len(set(hashes("alone").values())) == 14
    assert hashes("alone") == hashes("wide") == hashes("killed")
