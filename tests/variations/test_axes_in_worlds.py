"""Each axis of every world changes its own part of a trial and nothing else, whoever the actor is."""

import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from support import libero_runs
from support.environments import ROOT, TESTS
from support.gym_envs import Reach
from support.sensing import OF_IMAGES, Spy, check_every_axis, differing, play
from support.toy import SEEKER, TOY, Toy, ToyWorld
from support.vla_eval_servers import serving, stand_in

import robotrial
from robotrial import BaseObsTransform, InputError, LowLevel
from robotrial.core.actor import Chunk
from robotrial.core.benchmarks import NamesTasks, TakesHandPoses
from robotrial.core.world import Sensors
from robotrial.worlds.blocks.world import BlocksWorld

BLOCKS = {"problem": "stack2", "episode_length_s": 0.24, "image_size": "32x18"}
CAMERAS = {"images/front_camera/rgb", "images/gripper_camera/rgb"}
WATCHED = {"task": f"{__name__}:Watched-v0", "episode_length_s": 0.3}


class Watched(Reach):
    """Its observation has pictures in three layouts, a flag and its instruction. It reuses all of its buffers."""

    action_space = spaces.Dict(grip=spaces.Discrete(2), move=Reach.action_space)
    observation_space = spaces.Dict(
        state=Reach.observation_space,
        pixels=spaces.Box(0, 255, (32, 48, 3), np.uint8),
        planes=spaces.Box(0, 255, (3, 32, 48), np.uint8),
        stacked=spaces.Box(0, 255, (2, 32, 48, 1), np.uint8),
        holding=spaces.Discrete(2),
        instruction=spaces.Text(50),
    )
    _pixels = np.random.default_rng(0).integers(256, size=(32, 48, 3), dtype=np.uint8)

    def reset(self, seed=None, options=None):
        state, info = super().reset(seed=seed)
        return self._observation(state), info

    def step(self, action):
        state, *rest = super().step(action["move"])
        return self._observation(state), *rest

    def render(self):
        return self._pixels

    def _observation(self, state):
        pictures = {"pixels": self._pixels, "planes": self._pixels.transpose(2, 0, 1)}
        stacked = np.stack([self._pixels[..., :1]] * 2)
        return {"state": state, **pictures, "stacked": stacked, "holding": 1, "instruction": self.prompt}


gymnasium.register("Watched-v0", Watched, max_episode_steps=30)


def seek(obs):
    state = obs["observation"]["state"]
    actions = np.column_stack([np.ones(len(state)), (state[:, 2:] - state[:, :2]) / 2])
    return np.stack([actions, actions * [1, 0.5, 0.5]])


def bend(obs):
    actions = obs["agent"]["joint_pos"] + 0.05
    return np.stack([actions, actions + 0.05, actions + 0.1])


def hold_still(obs):
    return np.zeros((3, len(obs["__step__"]), 8))


def unreached(trial):
    return {axis for axis, drawn in trial.record["variations"].items() if drawn.get("reached") is False}


def test_each_axis_on_blocks():
    check_every_axis(bend, CAMERAS, None, {"prompt"}, [7], **BLOCKS)


def test_each_axis_on_a_gymnasium_task():
    images = {"observation/pixels", "observation/planes", "observation/stacked", "images/render/rgb"}
    check_every_axis(seek, images, {"observation/state"}, {"prompt", "observation/instruction"}, [0], **WATCHED)


@pytest.mark.xdist_group("libero")
def test_each_axis_on_libero():
    libero_runs.succeed("support.sensing libero_spatial")


def test_noise_is_new_at_each_step_and_camera_and_the_same_however_often_a_step_is_observed():
    rarely = Spy(hold_still, history_steps=2)
    always = Spy(hold_still, action_horizon=1)
    for spy in (rarely, always):
        play(["", "image_noise=0.1,state_noise=0.01"], spy, **BLOCKS)

    for name in (*CAMERAS, "agent/joint_pos"):
        assert np.array_equal(rarely.seen[1, 3][name], [always.seen[1, 2][name], always.seen[1, 3][name]])
    noises = [
        always.seen[1, step][name] - always.seen[0, step][name].astype(float) for step in (0, 1) for name in CAMERAS
    ]
    correlations = np.corrcoef([noise.ravel() for noise in noises])
    assert np.abs(correlations - np.eye(4)).max() < 0.2


def test_a_hidden_or_dropped_camera_gives_no_depth_either():
    spy = Spy(hold_still, depth=True)
    play(["", "drop_camera=Front_Camera", "occlusion=0.25", "state_noise=0.1"], spy, **BLOCKS)
    plain, dropped, hidden, noisy = (spy.seen[trial, 0] for trial in range(4))
    assert differing(dropped, plain) == {"images/front_camera/rgb", "images/front_camera/depth"}
    assert not dropped["images/front_camera/depth"].any()
    assert (hidden["images/gripper_camera/depth"] != plain["images/gripper_camera/depth"]).mean() == 0.25
    assert not any(name.startswith("images") for name in differing(noisy, plain))


class Peeking(LowLevel):
    """It observes the world itself."""

    def __init__(self):
        self.images = []

    def execute(self, world, turn, commands, new):
        assert isinstance(world, BlocksWorld)
        self.images.append(world.observe(turn.slots, Sensors(image_size=(32, 18)))["images"]["front_camera"]["rgb"])
        return Chunk(np.tile(world.hold(turn.slots), (6, 1, 1)))


def prompt_length(world):
    prompts = world.observe(np.arange(world.num_envs), Sensors(cameras=False))["prompt"]
    return np.array(list(map(len, prompts)))


def test_a_low_level_that_observes_by_itself_gets_the_variation_and_a_metric_the_truth():
    level = Peeking()
    plain, varied = play(["", "drop_camera=2,prompt=empty"], level, metric=[f"{__name__}:prompt_length"], **BLOCKS)
    assert level.images[0][0].any()
    assert not level.images[0][1].any()
    assert varied.record["stats/prompt_length/min"] == len(plain.record["prompt"])


def test_the_oracle_is_reached_by_no_axis_of_observations_and_solves_under_a_delay():
    unseen = ",".join([*OF_IMAGES, "camera=0.1", "state_noise=0.1", "prompt=empty"])
    plain, blind, late = play(["", unseen, "delay=2"], "oracle", problem="stack2")
    assert blind.record["trajectory_sha256"] == plain.record["trajectory_sha256"]
    assert unreached(blind) == blind.record["variations"].keys()
    assert "The axis camera did not reach the policy: it was given no images" in blind.record["notes"][0]
    assert late.record["success"]
    assert not unreached(late)
    assert late.record["trajectory_sha256"] != plain.record["trajectory_sha256"]


class FrontOnly(BaseObsTransform):
    def transform(self, obs):
        return {"image": obs["images"]["front_camera"]["rgb"], "prompt": ["stack"] * len(obs["prompt"])}


class Polite(BaseObsTransform):
    def transform(self, obs):
        return {"prompt": [f"Please: {prompt}" for prompt in obs["prompt"]]}


def test_what_a_transform_drops_has_not_reached_the_policy():
    variations = ["drop_camera=gripper_camera,prompt=empty,state_noise=0.1", "drop_camera=front_camera,camera=0.1"]
    dropped, kept = play(variations, Spy(hold_still), obs_transform=FrontOnly, **BLOCKS)
    assert unreached(dropped) == {"drop_camera", "prompt", "state_noise"}
    assert not unreached(kept)

    plain, emptied = play(["", "prompt=empty,camera=0.1"], Spy(hold_still), obs_transform=Polite, **BLOCKS)
    assert unreached(emptied) == {"camera"}
    assert emptied.record["prompt"] == "Please: "
    assert emptied.record["episode_prompt"] == plain.record["episode_prompt"]


class Remembering(BaseObsTransform):
    """It keeps sending the first prompts that it got."""

    prompts = None

    def transform(self, obs):
        self.prompts = self.prompts or obs["prompt"]
        return {"prompt": self.prompts}


def test_a_transform_with_a_memory_is_not_taken_to_drop_the_prompt():
    (trial,) = play(["prompt=empty"], Spy(hold_still, obs_mode="state"), obs_transform=Remembering, **BLOCKS)
    assert not unreached(trial)


def test_a_learned_low_level_gets_the_images_and_under_the_oracle_no_prompt():
    spy = Spy(hold_still)
    _, varied = play(["", "blur=2,prompt=empty"], spy, high_level="oracle", obs_transform=FrontOnly, **BLOCKS)
    assert differing(spy.seen[0, 0], spy.seen[1, 0]) == {"image"}
    assert unreached(varied) == {"prompt"}


def test_a_note_names_a_picture_that_cannot_be_varied(monkeypatch):
    own = Watched._observation
    monkeypatch.setattr(Watched, "_observation", lambda *given: own(*given) | {"pixels": Watched._pixels / 255})
    spy = Spy(seek)
    _, varied = play(["", "blur=2,state_noise=0.1"], spy, **WATCHED)
    assert "observation/pixels" not in differing(spy.seen[0, 0], spy.seen[1, 0])
    assert "and so not observation/pixels." in varied.record["notes"][0]


def test_a_prompt_in_an_array_of_texts_is_replaced_whole(monkeypatch):
    monkeypatch.setattr(ToyWorld, "observe", lambda _, slots, sensors: {"prompt": np.array(["go"] * len(slots))})
    Path("words.txt").write_text("be so kind as to {prompt}")
    spy = Spy(lambda obs: np.zeros((len(obs["prompt"]), 2)))
    play(["", "prompt=words.txt"], spy, task=TOY, episode_length_s=0.1)
    assert [spy.seen[trial, 0]["prompt"] for trial in (0, 1)] == ["go", "be so kind as to go"]


def test_the_summary_says_that_an_axis_did_not_reach_the_policy():
    result = robotrial.run(task=TOY, policy=SEEKER, vary="blur=2", num_episodes=3, num_workers=1, output_dir="out")
    assert "In 3 of the trials: The axis blur did not reach the policy" in " ".join(result.notes)


@pytest.mark.xdist_group("vla-eval")
def test_a_vla_eval_server_gets_the_varied_prompt_as_the_tasks_name_too():
    Path("words.txt").write_text("reach the target => go there")
    model = stand_in(lambda observation, context: np.array([1, 0.1, 0.1]))
    with serving(model) as url:
        play(["", "prompt=empty", "prompt=words.txt"], url, num_envs=1, **WATCHED)
    expected = ["reach the target", "", "go there"]
    assert [start["task"] for start in model.payloads("start")] == [{"name": prompt} for prompt in expected]
    assert list(dict.fromkeys(sent["task_description"] for sent in model.payloads("observation"))) == expected


class NamingWorld(NamesTasks, TakesHandPoses, ToyWorld):
    """Like LIBERO's, it tells a vla-eval server its prompt and its hand's pose outside the observation."""

    def observe(self, slots, sensors):
        return {"agent": {"position": self.position[slots]}, "prompt": ["go"] * len(slots)}

    def benchmark_task(self, slot):
        return {"name": "go", "suite": "toys"}

    def hand_poses(self, slots):
        return np.zeros((len(slots), 6))

    def use_hand_poses(self):
        pass


class Naming(Toy):
    def make_world(self, options):
        return NamingWorld(options.num_envs, self.on_reset)


@pytest.mark.xdist_group("vla-eval")
def test_what_a_vla_eval_server_gets_beside_the_observation_is_varied_too():
    model = stand_in(lambda observation, context: np.zeros(2))
    with serving(model) as url:
        play(["", "prompt=empty,state_noise=0.1"], url, num_envs=1, task=Naming, episode_length_s=0.1)
    assert [start["task"] for start in model.payloads("start")] == [
        {"name": name, "suite": "toys"} for name in ("go", "")
    ]
    assert [np.count_nonzero(sent["states"]) for sent in model.payloads("observation")] == [0, 8]


@pytest.mark.parametrize(("reads_prompt", "unread"), [(False, {"drop_camera", "prompt"}), (True, {"drop_camera"})])
def test_a_lerobot_checkpoint_is_reached_only_through_its_inputs(reads_prompt, unread):
    camera = {"name": "observation.images.front_camera", "shape": [3, 18, 32], "is_image": True}
    described = {"lerobot_inputs": [camera], "lerobot_action": {"name": "action", "shape": [8]}}
    spy = Spy(hold_still, obs_transform="lerobot", reads_prompt=reads_prompt, **described)
    _, varied = play(["", "blur=2,drop_camera=gripper_camera,prompt=empty"], spy, **BLOCKS)
    assert differing(spy.seen[0, 0], spy.seen[1, 0]) == {camera["name"], "task"}
    assert unreached(varied) == unread


def test_a_served_policy_with_overlap_gives_the_bits_of_one_trial_at_a_time():
    options = {"task": TOY, "num_episodes": 8, "episode_length_s": 3, "videos": "none", "save_lerobot": False}
    options |= {"vary": "state_noise=0.01..0.1,action_noise=0.2,delay=0..3", "action_horizon": 1, "num_workers": 1}
    serve = f"{sys.executable} -m robotrial serve {SEEKER} --port {{port}}"
    alone = robotrial.run(**options, policy=SEEKER, num_envs=1, output_dir="alone")
    served = robotrial.run(**options, serve=f"cd {TESTS} && {serve}", num_envs=5, output_dir="served")
    for key in ("trajectory_sha256", "variations"):
        assert [record[key] for record in served.records()] == [record[key] for record in alone.records()]


@pytest.mark.parametrize(
    ("vary", "words"),
    [
        ("blurr=1", "blur"),
        ("blur=-1", "from 0 to 64, in px"),
        ("occlusion=1.5", "from 0 to 1"),
        ("delay=0.5", "a whole number"),
        ("drop_camera=3", "up to 2, or one of: front_camera, gripper_camera"),
        ("drop_camera=wrist", "gripper_camera"),
        ("drop_camera=1..", "a whole number of cameras"),
        ("prompt=1", "empty, or the path"),
        ("prompt=missing.txt", "empty, or the path"),
        ("prompt=other.txt", "has no paraphrase for 1 of the 1 prompts, such as 'put the"),
    ],
)
def test_a_bad_level_is_refused_before_the_run_with_the_choices(vary, words):
    Path("other.txt").write_text("open the drawer => pull it")
    with pytest.raises(InputError, match=words):
        robotrial.run(problem="stack2", policy="oracle", num_episodes=1, vary=vary, output_dir="out")
    assert not Path("out").exists()


def test_a_camera_that_a_gymnasium_task_lacks_is_refused_at_its_first_observation():
    with pytest.raises(InputError, match="pixels"):
        play(["drop_camera=wrist"], Spy(seek), **WATCHED)


def test_a_prompt_that_is_known_only_after_the_reset_and_has_no_paraphrase_leaves_its_trial_out():
    Path("other.txt").write_text("open the drawer => pull it")
    spy = Spy(seek)
    left_out, plain = play(["prompt=other.txt", ""], spy, num_envs=1, **WATCHED)
    assert left_out.record["left_out"]
    assert "none for 'reach the target'" in left_out.record["error"]
    assert {trial for trial, _ in spy.seen} == {plain.id}


def test_the_example_axes_of_a_user(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    spy = Spy(seek)
    variations = ["", "examples.axes.own:Vignette=1", "examples.axes.own:Miscalibration=0.1"]
    plain, _, off = play(variations, spy, **WATCHED)
    assert not spy.seen[1, 0]["observation/pixels"][0, 0].any()
    assert np.array_equal(spy.seen[1, 0]["observation/pixels"][16, 24], spy.seen[0, 0]["observation/pixels"][16, 24])

    column = off.record["variations"]["miscalibration"]["column"]
    assert off.actions[0] - plain.actions[0] == pytest.approx(0.1 * np.eye(3)[column])


class Idle(robotrial.ObservationAxis):
    pass


class Floating(robotrial.ObservationAxis):
    def vary_image(self, image, context, change):
        return image / 2


@pytest.mark.parametrize(("axis", "words"), [("Idle", "none of vary_image"), ("Floating", "Return uint8")])
def test_a_users_axis_that_breaks_the_contract_is_refused(axis, words):
    with pytest.raises(InputError, match=words):
        play([f"{__name__}:{axis}=1"], Spy(seek), **WATCHED)
