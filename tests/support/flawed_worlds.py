"""A world with a camera, and one planted fault at a time."""

import numpy as np

from robotrial import ActionSpace, Evaluation, World
from support.toy import Toy


class Sound(World):
    """A point mass with a camera, and no fault."""

    action_space = ActionSpace(-np.ones(2), np.ones(2))

    def __init__(self, num_envs):
        self.num_envs = num_envs
        self.position = np.zeros((num_envs, 2))
        self.velocity = np.zeros((num_envs, 2))

    def reset(self, slots, episodes):
        self.position[slots] = [episode.target for episode in episodes]
        self.velocity[slots] = 0

    def step(self, slots, actions):
        self.velocity[slots] += 0.01 * actions
        self.position[slots] += self.velocity[slots]
        return {}

    def picture(self, slots):
        return (100 * self.position[slots, :, None, None] * np.arange(3)).astype(int).astype(np.uint8)

    def observe(self, slots, sensors):
        return {"position": self.position[slots], "image": self.picture(slots)}

    def evaluate(self):
        return Evaluation(self.position[:, 0] > 9, {"x": self.position[:, 0].copy()})

    def record(self):
        return self.position.copy()


class HasNoBounds(Sound):
    """No fault either. One column is bounded below only, and the other by the largest float."""

    action_space = ActionSpace(np.array([2, np.finfo(float).min]), np.array([np.inf, np.finfo(float).max]))

    def step(self, slots, actions):
        assert (actions >= self.action_space.low).all()
        return super().step(slots, actions)

    def hold(self, slots):
        return np.tile([2.0, 0.0], (len(slots), 1))


class Unseeded(Sound):
    """Its starts have noise that no seed decides."""

    def reset(self, slots, episodes):
        super().reset(slots, episodes)
        self.position[slots] += np.random.default_rng().uniform(0, 1e-6, 2)


class KeepsVelocity(Sound):
    """A reset leaves the last episode's velocity."""

    def reset(self, slots, episodes):
        self.position[slots] = [episode.target for episode in episodes]


class SharesActions(Sound):
    """Each slot feels the actions of the others."""

    def step(self, slots, actions):
        return super().step(slots, actions + 1e-3 * (actions - actions.mean(axis=0)))


class ResetsAllVelocities(Sound):
    """The reset of one slot stops all of them."""

    def reset(self, slots, episodes):
        super().reset(slots, episodes)
        self.velocity[:] = 0


class FeelsBatchSize(Sound):
    """Its steps depend on the number of slots."""

    def step(self, slots, actions):
        return super().step(slots, actions * (1 + 1e-9 * self.num_envs))


class FeelsSlot(Sound):
    """Its steps depend on the slot's number."""

    def step(self, slots, actions):
        return super().step(slots, actions + 1e-9 * slots[:, None])


class StepsAll(Sound):
    """Slots move on although they are not stepped."""

    def step(self, slots, actions):
        self.velocity[slots] += 0.01 * actions
        self.position += self.velocity
        return {}


class StaleFrame(Sound):
    """After a reset, it shows the last episode's picture."""

    def __init__(self, num_envs):
        super().__init__(num_envs)
        self.frames = super().picture(np.arange(num_envs))

    def step(self, slots, actions):
        super().step(slots, actions)
        self.frames[slots] = super().picture(slots)
        return {}

    def picture(self, slots):
        return self.frames[slots]


class BlankFrame(StaleFrame):
    """After a reset, it shows a black picture."""

    def reset(self, slots, episodes):
        super().reset(slots, episodes)
        self.frames[slots] = 0


class DefaultFrame(StaleFrame):
    """After a reset, it shows the same picture for every episode."""

    def reset(self, slots, episodes):
        super().reset(slots, episodes)
        self.frames[slots] = np.arange(3)


class CountsInEvaluate(Sound):
    """Its evaluation changes with each call."""

    def __init__(self, num_envs):
        super().__init__(num_envs)
        self.calls = np.zeros(num_envs)

    def reset(self, slots, episodes):
        super().reset(slots, episodes)
        self.calls[slots] = 0

    def evaluate(self):
        self.calls += 1
        return Evaluation(super().evaluate().success, {"held": self.calls.copy()})


class SettlesInObserve(Sound):
    """An observation changes its state."""

    def observe(self, slots, sensors):
        self.velocity[slots] *= 0.9
        return super().observe(slots, sensors)


class ObservesAll(Sound):
    """It observes every slot, whichever are asked for."""

    def observe(self, slots, sensors):
        return super().observe(np.arange(self.num_envs), sensors)


class IgnoresWhichSlots(Sound):
    """It observes the first slots in place of those that are asked for."""

    def observe(self, slots, sensors):
        return super().observe(np.arange(len(slots)), sensors)


class ScoreAsSuccess(Sound):
    """Its success is a number, and no bool."""

    def evaluate(self):
        return Evaluation(self.position[:, 0].copy())


class Raises(Sound):
    """It raises when its state is recorded."""

    def record(self):
        raise KeyError("[qpos]")


class Saves(Sound):
    """It takes snapshots, and has no fault."""

    def snapshot(self, slot):
        return self.position[slot].copy(), self.velocity[slot].copy()

    def restore_snapshot(self, slot, snapshot):
        self.position[slot], self.velocity[slot] = snapshot


class SavesNoVelocity(Saves):
    """A restored point is at rest."""

    def restore_snapshot(self, slot, snapshot):
        self.position[slot], _ = snapshot


class SavesViews(Saves):
    """Its snapshots change when their slot goes on."""

    def snapshot(self, slot):
        return self.position[slot], self.velocity[slot]


class UsesUpSnapshots(Saves):
    """A restore changes the snapshot."""

    def restore_snapshot(self, slot, snapshot):
        super().restore_snapshot(slot, snapshot)
        snapshot[1][:] = 0


class RestoresAll(Saves):
    """A restore reaches every slot."""

    def restore_snapshot(self, slot, snapshot):
        super().restore_snapshot(slice(None), snapshot)


class SavesNoCount(Saves):
    """Its snapshots lack a count that only its report shows."""

    def __init__(self, num_envs):
        super().__init__(num_envs)
        self.steps = np.zeros(num_envs, dtype=int)

    def reset(self, slots, episodes):
        super().reset(slots, episodes)
        self.steps[slots] = 0

    def step(self, slots, actions):
        self.steps[slots] += 1
        return super().step(slots, actions)

    def report(self, slot):
        return {"steps": int(self.steps[slot])}


def task_of(world):
    """Return a toy task that makes worlds of this class."""
    return type(world.__name__, (Toy,), {"make_world": lambda self, options: world(options.num_envs)})


NoisyTask = task_of(Unseeded)
RaisingTask = task_of(Raises)
