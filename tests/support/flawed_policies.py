"""A small world with two cameras and a prompt, a sound policy for it, and policies with one planted fault each."""

from collections import deque

import numpy as np

from robotrial import ActionSpace, BasePolicy
from support.toy import Seeker, Toy, ToyWorld

STUDIO = "support.flawed_policies:Studio"
SIDE = 24
POSE = np.array([0.1, -0.8, 0.2, -2.4, 0.1, 1.6, 0.8])


class StudioWorld(ToyWorld):
    """The toy world. The camera `top` shows the offset's x as its red, and `side` its y as its green."""

    def observe(self, slots, sensors):
        observation = super().observe(slots, sensors)
        brightness = (100 + 100 * observation["offset"].clip(-1, 1)).astype(np.uint8)
        pictures = np.zeros((2, len(slots), SIDE, SIDE, 3), dtype=np.uint8)
        pictures[0, ..., 0] = brightness[:, 0, None, None]
        pictures[1, ..., 1] = brightness[:, 1, None, None]
        images = {"top": {"rgb": pictures[0]}, "side": {"rgb": pictures[1]}}
        return observation | {"images": images, "prompt": ["go there"] * len(slots)}


class Studio(Toy):
    def make_world(self, options):
        return StudioWorld(options.num_envs, self.on_reset)


class ArmWorld(ToyWorld):
    """An arm that never moves. Its actions are joint targets, or under any `--control-mode` changes."""

    def __init__(self, num_envs, on_reset, is_absolute):
        super().__init__(num_envs, on_reset)
        self._still = POSE * is_absolute
        bound = np.full(len(POSE), 3.0 if is_absolute else 1.0)
        self.action_space = ActionSpace(-bound, bound, "joint targets" if is_absolute else "joint changes")

    def step(self, slots, actions):
        return {}

    def hold(self, slots):
        return np.tile(self._still, (len(slots), 1))

    def observe(self, slots, sensors):
        return {"joints": np.tile(POSE, (len(slots), 1))}


class Arm(Toy):
    def make_world(self, options):
        return ArmWorld(options.num_envs, self.on_reset, options.control_mode is None)


class Pixels(Toy):
    """Its actions are places in a picture of 512 by 512."""

    def make_world(self, options):
        world = super().make_world(options)
        world.action_space = ActionSpace(np.zeros(2), np.full(2, 512.0))
        return world


class Sound(BasePolicy):
    """It reads both cameras and the prompt, and draws noise from its seeds. `bend` lets a subclass plant a fault."""

    reproducible = True
    steps = 4

    def infer(self, obs):
        actions = self.see(obs) * self.speed(obs)[:, None] + self.noise(obs)
        return {"actions": np.stack([self.bend(obs, actions)] * self.steps)}

    def see(self, obs):
        red = obs["images"]["top"]["rgb"][:, 0, 0, 0]
        green = obs["images"]["side"]["rgb"][:, 0, 0, 1]
        return np.column_stack([red, green]) / 100 - 1

    def speed(self, obs):
        return np.array([0.5 if "go" in prompt else 0.1 for prompt in obs["prompt"]])

    def noise(self, obs):
        return np.array([np.random.default_rng(seed).normal(0, 0.02, 2) for seed in obs["__seed__"]])

    def bend(self, obs, actions):
        return actions


def bent(bend, **attributes):
    """Return a `Sound` policy whose (B, D) actions pass through `bend(obs, actions)`."""
    policy = Sound()
    vars(policy).update(attributes, bend=bend)
    return policy


class Remembering(Sound):
    """It averages each trial's actions, as it should: under the trial's id, and anew at a reset."""

    stateful = True

    def __init__(self):
        self.memory = {}

    def keys(self, obs):
        return obs["__trial_id__"].tolist()

    def forgets(self, obs):
        return obs["__reset__"]

    def bend(self, obs, actions):
        for key, forgets, action in zip(self.keys(obs), self.forgets(obs), actions, strict=True):
            earlier = action if forgets else self.memory.get(key, action)
            self.memory[key] = (earlier + action) / 2
        return np.array([self.memory[key] for key in self.keys(obs)])


class BySlot(Remembering):
    """As sound, with its memory under the slot."""

    def keys(self, obs):
        return obs["__slot__"].tolist()


class SlotNeverCleared(BySlot):
    def forgets(self, obs):
        return np.zeros_like(obs["__reset__"])


class RestartNotCleared(Remembering):
    forgets = SlotNeverCleared.forgets


class ByRow(Remembering):
    def keys(self, obs):
        return list(range(len(obs["__seed__"])))


class Undeclared(Remembering):
    stateful = False


class Unseeded(Sound):
    reproducible = False

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def noise(self, obs):
        return self.rng.normal(0, 0.02, (len(obs["__seed__"]), 2))


class SeededByFirstRow(Sound):
    def noise(self, obs):
        return np.random.default_rng(obs["__seed__"][0]).normal(0, 0.02, (len(obs["__seed__"]), 2))


class Rounding(Sound):
    """Its last bits depend on the size of its batch, as a network's do on a GPU."""

    def bend(self, obs, actions):
        return actions * (1 + 1e-6 * len(actions))


class BatchMajor(Sound):
    """It returns (B, T, D), as lerobot's models do."""

    def __init__(self, steps=4):
        self.steps = steps

    def infer(self, obs):
        return {"actions": super().infer(obs)["actions"].swapaxes(0, 1)}


class SelectAction(BasePolicy):
    """lerobot's `select_action`, wrapped in the obvious way: one queue for all trials, which nothing resets.

    Args:
        length: How many actions a chunk has.
        noise: The deviation of its unseeded noise.
        batched: Whether it takes batches.
        resets: Whether it empties the queue when a trial starts, which is right for one environment.
        slowing: By which share a chunk's last action is smaller than its first.
    """

    def __init__(self, length=8, noise=0.0, batched=True, resets=False, slowing=0.0):
        self.batched = batched
        self._slowing = slowing
        self._length = length
        self._noise = noise
        self._resets = resets
        self._queue = deque()
        self._rng = np.random.default_rng(0)

    def infer(self, obs):
        if self._resets and np.any(obs["__reset__"]):
            self._queue.clear()
        if not self._queue:
            speeds = np.linspace(1, 1 - self._slowing, self._length) * 5 / max(5, self._length)
            chunk = np.multiply.outer(speeds, obs["offset"])
            self._queue.extend(chunk + self._rng.normal(0, self._noise, chunk.shape))
        return {"actions": self._queue.popleft()}


class Logged(Seeker):
    """A `Seeker` with chunks of 2 that keeps each request."""

    def __init__(self, stateful=False):
        super().__init__()
        self.stateful = stateful
        self.requests = []

    def infer(self, obs):
        self.requests.append(obs)
        return super().infer(obs)
