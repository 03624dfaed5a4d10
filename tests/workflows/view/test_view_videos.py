"""Videos that are drawn when they are asked for."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import IncompleteRead
from pathlib import Path

import numpy as np
import psutil
import pytest
from support.toy import BAD, SEEKER
from support.viewing import SLOW_ICE, connect, frames_of, get

import robotrial

VIDEO = "videos/episode_000001_seed_5.mp4"
SMALL = {"num_workers": 1, "save_lerobot": False}


@contextmanager
def stream_of(viewer, episode_index):
    with connect(viewer.url) as connection:
        connection.request("GET", f"/videos/episode_{episode_index:06d}_seed_0.mp4?stream")
        yield connection.getresponse()


def test_a_video_is_the_one_that_its_run_would_draw_and_is_kept(run):
    with robotrial.view(run, port=0) as viewer:
        with ThreadPoolExecutor(3) as threads:
            (content,) = set(threads.map(lambda _: get(viewer.url, VIDEO).body, range(3)))
        assert list(run.glob("videos/*")) == [run / VIDEO]
        assert (run / VIDEO).read_bytes() == content

        Path("no_paint").touch()
        part = get(viewer.url, f"{VIDEO}?stream", Range="bytes=10-19")
        assert (part.status, part.body) == (206, content[10:20])
        assert part.headers["Content-Range"] == f"bytes 10-19/{len(content)}"
        assert get(viewer.url, VIDEO, Range="bytes=9999999-").status == 416

    Path("no_paint").unlink()
    (run / VIDEO).unlink()
    robotrial.resume(run, videos="all")
    assert np.array_equal(frames_of((run / VIDEO).read_bytes()), frames_of(content))


def test_a_video_that_cannot_be_drawn_says_why_and_costs_no_other():
    robotrial.run(task="support.toy:Unstable", policy=SEEKER, num_episodes=4, videos="none", output_dir="a", **SMALL)
    with robotrial.view("a", port=0) as viewer:

        def ask(episode_index):
            answer = get(viewer.url, f"videos/episode_{episode_index:06d}_seed_0.mp4")
            return answer.status, answer.body.decode(errors="replace")

        assert ask(9) == (404, "The run has no trial of episode 9 under seed 0.")
        assert ask(BAD) == (404, "This trial has no score: it has not ended, or it ended in an error.")
        assert get(viewer.url, "videos/branch_000001.mp4").text == "Only a diagnosis has branches."

        Path("other_scenes").touch()
        assert ask(0) == (409, "Episode 0 has changed since the run. Put its files back.")
        Path("other_scenes").rename("no_paint")
        assert ask(0) == (500, "The trial could not be drawn. RuntimeError: out of paint")
        Path("no_paint").unlink()
        assert ask(0)[0] == 200

        workers = [child for child in psutil.Process().children() if "robotrial.runner.worker" in child.cmdline()]
        assert workers
        for worker in workers:
            worker.kill()
        assert 200 in [ask(1)[0] for _ in range(len(workers) + 1)]


def test_a_video_is_sent_while_it_is_drawn():
    options = {"num_episodes": 2, "episode_length_s": 3, "videos": "none", **SMALL}
    robotrial.run(task=SLOW_ICE, policy="zero", output_dir="a", **options)
    with robotrial.view("a", port=0) as viewer:
        Path("pause").touch()
        with stream_of(viewer, 0) as response:
            assert response.headers["X-Content-Duration"] == "3.1"
            beginning = response.read1()
            assert beginning
            assert not Path("a/videos").exists()
            Path("pause").unlink()
            streamed = frames_of(beginning + response.read())
        kept = frames_of(Path("a/videos/episode_000000_seed_0.mp4").read_bytes())
        assert len(streamed) == len(kept) == 31
        assert np.abs(streamed - kept.astype(int)).mean(axis=(1, 2, 3)).max() < 2

        Path("pause").touch()
        with stream_of(viewer, 1) as response:
            Path("pause").rename("spill")
            with pytest.raises(IncompleteRead):
                response.read()
        assert "the paint is spilt" in get(viewer.url, "videos/episode_000001_seed_0.mp4").text
        assert not Path("a/videos/episode_000001_seed_0.mp4").exists()
