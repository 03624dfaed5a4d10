"""Every mode in the blocks world, through servers that check what ToyBlocks' expect."""

import json
from contextlib import ExitStack, closing

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.blocks import play, sampled
from support.still_world import StillWorld
from support.toyblocks_server import ManiFlow, TwoLevel, toyblocks_server

import robotrial
from robotrial.core.world import Sensors
from robotrial.helpers.errors import InputError
from robotrial.policies.choice import make_actor
from robotrial.policies.transforms.maniflow import ManiFlowTransform, crops, heatmaps
from robotrial.results.store import open_store
from robotrial.results.summary import read_records
from robotrial.runner.config import RunConfig
from robotrial.worlds.blocks.task import BlocksTask

PICK, PLACE = "pick <300, 200>", "place <340, 180>"
STOP = (1, 1, 1, 0, 0, -1, 1, 1, 1, 1)


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda policy: stack.enter_context(toyblocks_server(policy))


def one_worker(url, **options):
    """What a single worker does, in this process: both episodes in one batch."""
    config = RunConfig(problem="stack2", **options)
    with closing(make_actor(url, config, BlocksTask(config))) as actor:
        return [trial.record for trial in play(sampled("stack2", 2), actor, **options)]


def assert_same_in_two_workers(records, url, **options):
    result = robotrial.run(
        problem="stack2", num_episodes=2, policy=url, num_workers=2, videos="none", output_dir="run", **options
    )
    with open_store(result.folder) as store:
        header = store.header()
        stored = sorted(read_records(store), key=lambda record: record["episode_index"])
    assert [record["error"] for record in stored] == [None, None]
    for key in ("trajectory_sha256", "commands", "hl_calls"):
        assert [record[key] for record in stored] == [record[key] for record in records]
    assert records[0]["trajectory_sha256"] != records[1]["trajectory_sha256"]
    return header


def test_a_stock_maniflow_server_gets_the_oracle_s_commands_late_and_with_their_frames(serve):
    low = ManiFlow((1,) * 9 + (0,), ["prev_front_rgb"], language_mode="action_goal", use_target_front_crop=50)
    url, options = serve(low), {"episode_length_s": 1.2, "estimated_hl_inference_time_ms": 400}
    records = one_worker(url, **options)
    first, second, third = low.requests
    for row, record in enumerate(records):
        u, v = record["commands"][0]["point"]
        skill, point = first["task_name"][row].split()
        assert (skill, json.loads(f"[{point}]")) == ("pick", pytest.approx([u, v], abs=0.6))
        peak = np.unravel_index(first["target_heatmap"][row, 0, 0].argmax(), (224, 224))
        assert_allclose(peak, (np.array([v / 360, u / 640]) * 224 - 6) * 224 / 212, atol=1.5)
    for request, seen in [(first, first), (second, first), (third, second)]:
        assert_array_equal(request["prev_front_rgb"], seen["front_rgb"])
    assert (second["front_rgb"] != first["front_rgb"]).any()
    assert [request["agent_pos"][0, 0, -1] for request in low.requests] == [1, 0, 0]
    header = assert_same_in_two_workers(records, url, **options)
    assert header.name.startswith(f"oracle over {url} on ")
    assert header.high_level_metadata is None


def test_a_two_level_server_is_asked_at_every_chunk_until_it_says_done(serve):
    servers = [TwoLevel(ManiFlow(use_target_front_crop=50), [PICK, "pick <25 “2", "done"]) for _ in range(2)]
    urls = list(map(serve, servers))
    records = one_worker(urls[0], oracle_comparison=True)
    for record in records:
        assert [answer["skill"] for answer in record["hl_answers"]] == ["pick", "unparsed", "done"]
        assert (record["episode_len"], record["hl_done"], record["hl_unparsed"]) == (21, True, 1)
        assert record["hl_answers"][2]["oracle"].startswith("pick <")
    assert [request["hl_sim_time_ms"][0] for request in servers[0].requests] == [0, 400, 800]
    assert not any("hl_refresh" in request for request in servers[0].requests)
    assert_same_in_two_workers(records, ",".join(urls), oracle_comparison=True)


def test_async_hl_asks_a_two_level_server_only_when_its_play_mode_low_level_has_stopped(serve):
    class Slow(ManiFlow):
        def infer(self, obs):
            reply = super().infer(obs)
            reply["actions"][:, obs["hl_sim_time_ms"] == 0, 8] = 0
            return reply

    servers = [TwoLevel(Slow(STOP, action_dim8="play_mode"), [PICK, "done"], hl_front_view_only=True) for _ in "ab"]
    urls, options = list(map(serve, servers)), {"async_hl": True, "episode_end": "ll_done", "async_hl_call_scale": 2}
    options["image_size"] = "224x224"  # The high level still gets full frames.
    records = one_worker(urls[0], **options)
    assert [request["hl_refresh"].tolist() for request in servers[0].requests] == [[True] * 2, [False] * 2, [True] * 2]
    assert [request["agent_pos"][0, 0, -1] for request in servers[0].requests] == [1, 0, 1]
    assert [(record["hl_calls"], record["ll_skill_stops"], record["episode_len"]) for record in records] == [
        (2, 2, 30)
    ] * 2
    assert_same_in_two_workers(records, ",".join(urls), **options)


def test_a_served_high_level_commands_another_server_s_low_level(serve):
    class Pointer(robotrial.BasePolicy):
        def infer(self, obs):
            assert obs["hl_only"] is True
            across = [frame.sum() % 640 for frame in obs["hl_front_rgb"]]
            return {"hl_model_text": [f"flip left <{u}, 100>" for u in across]}

    low = ManiFlow()
    with robotrial.PolicyServer(Pointer(), port=0, batch_wait_ms=200) as high:
        url, options = serve(low), {"high_level": high.url, "episode_length_s": 1.2, "hl_update_interval_ms": 800}
        records = one_worker(url, **options)
        assert [answer["step"] for answer in records[0]["hl_answers"]] == [0, 20]
        assert [request["task_name"] for request in low.requests] == [["flip left"] * 2] * 3
        header = assert_same_in_two_workers(records, url, **options)
    assert header.name.startswith(f"{high.url} over {url} on ")
    assert header.high_level_metadata["policy_class"] == "Pointer"
    assert any(note.startswith("The high level does not declare") for note in header.notes)


def test_the_low_level_oracle_asks_a_two_level_server_for_commands_alone(serve):
    servers = [TwoLevel(ManiFlow(), ["no idea", "pick <2, 2>", "done"]) for _ in range(2)]
    urls = list(map(serve, servers))
    records = one_worker(urls[0], ll_oracle=True)
    assert [request["hl_only"] for request in servers[0].requests] == [True] * 3
    assert servers[0].low.requests == []
    assert [(record["hl_calls"], record["hl_unparsed"], record["hl_done"]) for record in records] == [(3, 1, True)] * 2
    header = assert_same_in_two_workers(records, ",".join(urls), ll_oracle=True)
    assert " over oracle on " in header.name
    assert sum("does not declare" in note for note in header.notes) == 1


def test_latency_takes_a_two_level_server_s_commands_and_hands_them_back_late(serve):
    server = TwoLevel(ManiFlow(), [PICK, PLACE])
    one_worker(serve(server), episode_length_s=1.2, estimated_hl_inference_time_ms=400, hl_prompt="Stack A B")
    assert [request.get("hl_goal") for request in server.requests] == [["Stack A B"] * 2, None] * 3
    assert [request["task_name"][0] for request in server.low.requests] == ["pick", "pick", "place"]


@pytest.mark.parametrize(
    ("policy", "options", "cause"),
    [
        (ManiFlow(), {"ll_oracle": True}, "no high level"),
        (ManiFlow(), {"high_level": "server"}, "no high level"),
        (ManiFlow(), {"async_hl": True}, "play_mode"),
        (ManiFlow(), {"episode_end": "ll_done"}, "play_mode"),
        (ManiFlow(use_target_front_crop=0), {"high_level": "none"}, "depends on the command"),
        (ManiFlow(use_target_front_crop=0), {"image_size": "224x224"}, "full front image"),
        (TwoLevel(ManiFlow(), [PICK]), {"high_level": "none"}, "always follows commands"),
    ],
)
def test_a_mode_that_the_server_cannot_take_part_in_is_refused(serve, policy, options, cause):
    with pytest.raises(InputError, match=cause):
        one_worker(serve(policy), **options)


def test_the_heatmap_is_a_gaussian_on_the_squashed_image_or_empty():
    maps = heatmaps(np.array([[320, 90], [np.nan, np.nan]], dtype=np.float32))[..., 0]
    down, across = np.mgrid[:224, :224]
    assert_allclose(maps[0], np.exp(-((across - 112) ** 2 + (down - 56) ** 2) / (2 * 12.8**2)), atol=1e-6)
    assert not maps[1].any()


def test_a_crop_has_the_given_share_below_the_point_and_is_black_beyond_the_frame():
    frames = np.random.default_rng(0).integers(1, 256, (3, 360, 640, 3), dtype=np.uint8)
    inside, corner, empty = crops(frames, np.array([[300.4, 200], [0, 0], [np.nan, np.nan]]), 25)
    assert_array_equal(inside, frames[0, 32:256, 188:412])
    assert_array_equal(corner, np.pad(frames[1, :56, :112], [(168, 0), (112, 0), (0, 0)]))
    assert not empty.any()


@pytest.mark.parametrize(
    ("bounds", "kept"), [(None, [0, 0.5, 0, 0]), ({"front_depth": {"min": [0] * 3, "max": [9] * 3}}, [0.25, 0.5, 2, 0])]
)
def test_depth_keeps_to_the_checkpoint_s_range_and_intrinsics_ignore_the_crop(bounds, kept):
    obs = StillWorld().observe(np.arange(4), Sensors(depth=True))
    obs["images"]["front_camera"]["depth"][:] = np.reshape([0.25, 0.5, 2, 2.6], (4, 1, 1, 1))
    metadata = {"obs_keys": ["front_depth"], "per_camera_ptmap_bounds": bounds}
    sent = ManiFlowTransform(RunConfig(), metadata).transform(obs)
    assert [np.unique(depth).item() for depth in sent["front_depth"]] == kept
    assert_allclose(sent["camera_intrinsics"][0, 0], [[400 * 224 / 640, 400 * 224 / 360, 112, 112]], rtol=1e-6)
