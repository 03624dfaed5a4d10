"""Failures whose fatal step is known: a Gymnasium environment, a world with an oracle, and a script for the blocks.

Steps count from 1, so a bracket (a, b) holds the fatal step if a < step <= b.
"""

import re

import gymnasium
import numpy as np
from gymnasium import spaces

from robotrial import ActionSpace, BasePolicy, Episode, EpisodeSource, Evaluation, Task, World
from robotrial.core.actor import Actor, Chunk

ICE = "support.planted_moments:Ice-v0"
LEDGE = "support.planted_moments:Ledge"
WALKER = "support.planted_moments:Walker"
FUMBLER = "support.planted_moments:Fumbler"
LENGTH = 120
CRACKING_STEPS = 18
"""How long after the fatal step the ice gives way."""
REPAIR_STEPS = 11
"""For how long after it the ledge's oracle can still mend the damage."""


def thin_step(rng):
    """Draw the step at which the weight must not be positive."""
    return int(rng.integers(8, LENGTH - CRACKING_STEPS - 2))


def ice_step(index):
    """The fatal step of an episode of the ice or the ledge. The ice is reset with the index as its seed."""
    return thin_step(np.random.default_rng(index))


def is_hopeless(index, share):
    """Whether nobody can cross the ice in this episode."""
    ice = Ice(hopeless_share=share)
    ice.reset(seed=index)
    return ice.step(np.zeros(2))[-1]["hopeless"]


class Ice(gymnasium.Env):
    """A walk with one thin spot. A positive weight there cracks the ice, which gives way later.

    The observation is the step, the last weight and a cue, which shows only in steps 3 and 4. With `needs_cue`, the
    last action must repeat it. With `drifts_at`, an unseeded number enters the observation at that step.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
    observation_space = spaces.Box(-np.inf, np.inf, (3,), np.float64)
    action_space = spaces.Box(-1, 1, (2,))
    dt = 0.1
    prompt = "cross the ice"

    def __init__(self, render_mode=None, needs_cue=False, drifts_at=None, hopeless_share=0.0):
        self.render_mode = render_mode
        self._needs_cue = needs_cue
        self._drifts_at = drifts_at
        self._hopeless_share = hopeless_share

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self._thin_step = thin_step(self.np_random)
        self._cue = self.np_random.choice([-0.5, 0.5])
        self._is_hopeless = self.np_random.random() < self._hopeless_share
        self._steps = 0
        self._is_cracked = False
        return np.zeros(3), {}

    def step(self, action):
        self._steps += 1
        if self._steps == self._thin_step:
            self._is_cracked = bool(self.is_heavy(action) or self._is_hopeless)
        has_fallen = self._has_fallen()
        is_across = self._steps == LENGTH
        success = is_across and (not self._needs_cue or action[1] == self._cue)

        weight = np.ravel(action)[0]
        if self._steps == self._drifts_at:
            weight = np.random.default_rng().random()
        observation = np.array([self._steps, weight, self._cue * (self._steps in (3, 4))], dtype=float)
        info = {"success": success, "thin_step": self._thin_step, "hopeless": self._is_hopeless}
        return observation, 0.0, has_fallen or is_across, False, info

    def is_heavy(self, action):
        return action[0] > 0

    def render(self):
        frame = np.full((64, 2 * LENGTH + 16, 3), (200, 225, 240), dtype=np.uint8)
        frame[40:, 2 * self._thin_step : 2 * self._thin_step + 6] = (90, 140, 190)
        top = 48 if self._has_fallen() else 24
        frame[top : top + 16, 2 * self._steps : 2 * self._steps + 8] = (200, 80, 30)
        return frame

    def _has_fallen(self):
        return self._is_cracked and self._steps >= self._thin_step + CRACKING_STEPS


class SteppedIce(Ice):
    """The ice with two actions, of which 1 is heavy."""

    action_space = spaces.Discrete(2)

    def is_heavy(self, action):
        return action == 1


gymnasium.register("Ice-v0", Ice, max_episode_steps=LENGTH)
gymnasium.register("SteppedIce-v0", SteppedIce, max_episode_steps=LENGTH)


class Walker(BasePolicy):
    """Draws each step's weight from its seed, so that it is positive with the chance `risk`."""

    batched = False
    reproducible = True

    def __init__(self, chunk=1, risk=0.5):
        self._chunk = chunk
        self._risk = risk

    def infer(self, obs):
        return {"actions": self.weights(np.random.default_rng(obs["__seed__"]))}

    def weights(self, rng):
        weights = 0.5 * (rng.random(self._chunk) - 1 + self._risk)
        return np.column_stack([weights, np.zeros(self._chunk)])


class Remembering(Walker):
    """Keeps the cue that it has seen, and repeats it."""

    stateful = True

    def __init__(self):
        super().__init__()
        self._cues = {}

    def infer(self, obs):
        trial = int(obs["__trial_id__"])
        if obs["__reset__"]:
            self._cues[trial] = 0.0
        self._cues[trial] = obs["observation"][2] or self._cues[trial]
        actions = super().infer(obs)["actions"]
        actions[:, 1] = self._cues[trial]
        return {"actions": actions}


class RememberingUndeclared(Remembering):
    """The same, without saying that it has a memory."""

    stateful = False


class Unseeded(Walker):
    """Draws from a generator of its own."""

    reproducible = False

    def infer(self, obs):
        return {"actions": self.weights(np.random.default_rng())}


class Steady(Walker):
    """Ignores its seed. Its weight is clearly negative in even steps, and a little positive in odd ones."""

    def infer(self, obs):
        weight = 0.002 if obs["__step__"] % 2 == 0 else -0.5
        return {"actions": np.array([weight, 0.0])}


class SeededOnce(Steady):
    """Reads its seed only at the start of a trial, for the column that does not matter."""

    def infer(self, obs):
        actions = super().infer(obs)["actions"]
        if obs["__reset__"]:
            actions[1] = np.random.default_rng(obs["__seed__"]).random()
        return {"actions": actions}


class Breaking(Walker):
    """Treads lightly, and at one step sends NaN by chance."""

    step = 40

    def infer(self, obs):
        draw = np.random.default_rng(obs["__seed__"]).random()
        is_broken = obs["__step__"] == self.step - 1 and draw < 0.5
        return {"actions": np.array([np.nan if is_broken else -draw, 0.0])}


class Stomping(Walker):
    """Always takes the action 1."""

    def infer(self, obs):
        return {"actions": np.ones(1)}


class LedgeSource(EpisodeSource):
    name = "ledge"

    def load(self, index):
        return Episode(index=index, prompt="cross the ledge")


class LedgeWorld(World):
    """The ice as a world with snapshots. In the steps after a crack, a second column of 1 mends it."""

    action_space = ActionSpace(-np.ones(2), np.ones(2))

    def __init__(self, num_envs):
        self.num_envs = num_envs
        self._state = np.zeros((num_envs, 4))  # The step, the thin step, the crack and the last weight.

    def reset(self, slots, episodes):
        self._state[slots] = [(0, ice_step(episode.index), 0, 0) for episode in episodes]

    def step(self, slots, actions):
        steps, thin, cracked, _ = self._state[slots].T
        steps = steps + 1
        is_mended = (actions[:, 1] == 1) & (steps <= thin + REPAIR_STEPS)
        cracked = np.where(steps == thin, actions[:, 0] > 0, cracked) * ~is_mended
        self._state[slots] = np.column_stack([steps, thin, cracked, actions[:, 0]])
        return {}

    def observe(self, slots, sensors):
        return {"step": self._state[slots, 0]}

    def evaluate(self):
        steps, thin, cracked, _ = self._state.T
        has_fallen = (cracked > 0) & (steps >= thin + CRACKING_STEPS)
        return Evaluation(steps == LENGTH, stages={"set_out": steps >= 2}, over=has_fallen)

    def record(self):
        return self._state.copy()

    def snapshot(self, slot):
        return self._state[slot].copy()

    def restore_snapshot(self, slot, snapshot):
        self._state[slot] = snapshot


class Mender(Actor):
    """The ledge's oracle. It relies on meeting each trial at step 0."""

    def __init__(self):
        self._met = set()

    def act(self, world, turn):
        self._met.update(turn.trial_ids[turn.steps == 0].tolist())
        assert self._met.issuperset(turn.trial_ids.tolist())
        return Chunk(np.tile([-1.0, 1.0], (10, len(turn.slots), 1)))


class Ledge(Task):
    control_hz = 10

    def source(self):
        return LedgeSource()

    def make_world(self, options):
        return LedgeWorld(options.num_envs)

    def make_oracle(self):
        return Mender()


class Fumbler(BasePolicy):
    """Stacks two cubes by a plan that it makes in its first call. At `fatal_step` it lets go for good, by chance."""

    batched = False
    reproducible = True
    chunk = 5

    def __init__(self, fatal_step=90, risk=0.5, relative=False):
        assert fatal_step % self.chunk == 0
        self._fatal_step = fatal_step
        self._risk = risk
        self._relative = relative
        self._plans = {}

    @property
    def metadata(self):
        mode = "arm_raw_relative_joint_gripper_binary" if self._relative else "arm_joint_gripper_binary"
        return {"obs_mode": "state", "control_mode": mode}

    def infer(self, obs):
        trial = int(obs["__trial_id__"])
        step = int(obs["__step__"])
        if obs["__reset__"]:
            self._plans[trial] = self._plan(obs)
        actions = self._plans[trial][step : step + self.chunk].copy()

        is_due = step + self.chunk == self._fatal_step
        if is_due and np.random.default_rng(obs["__seed__"]).random() < self._risk:
            actions[-1, 7] = 1
        if step >= self._fatal_step and obs["agent"]["joint_targets"][7] == 0:
            actions[:, 7] = 1
        if self._relative:
            actions[:, :7] = np.diff(actions[:, :7], axis=0, prepend=[obs["agent"]["joint_targets"][:7]])
        return {"actions": actions}

    def _plan(self, obs):
        """The demo's pick and place, timed so that the cube is on its way up at the fatal step."""
        from scipy.spatial.transform import Rotation

        from robotrial.worlds.blocks import demo

        objects = obs["objects"]
        cubes = []
        for name in re.search(r"\(on (\w+) (\w+)\)", obs["goal"]["pddl"]).groups():
            pose = objects["pose"][list(objects["names"]).index(name)].astype(float)
            axes = Rotation.from_quat(pose[3:], scalar_first=True).as_matrix().T
            level_axis = axes[np.abs(axes[:, 2]).argmin()]
            yaw = (np.arctan2(level_axis[1], level_axis[0]) + np.pi / 4) % (np.pi / 2) - np.pi / 4
            cubes.append(demo._Cube(pose[:3], yaw, float(objects["edge"])))

        joints = obs["agent"]["joint_pos"][:7].astype(float)
        plan = demo._stack(joints, *cubes, np.zeros(3), np.zeros(3))
        lifted_step = np.flatnonzero(plan[:, 7] < 0)[0] + 20
        wait = max(0, self._fatal_step - lifted_step)
        return np.concatenate([plan[[0] * wait], plan, plan[[-1] * 1000]])
