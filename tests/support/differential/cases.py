"""From a seed to an environment, a policy and the options that decide a score."""

import random
from dataclasses import asdict, dataclass

from support.differential.environment import ID, Habits
from support.differential.policy import Traits


@dataclass(frozen=True)
class Case:
    """An environment, a policy and the options of a run."""

    habits: Habits
    traits: Traits
    registered_limit: int
    """The steps of the environment's `TimeLimit`."""
    asked_limit: int | None
    """The steps that --episode-length-s asks for."""
    episode_end: str
    action_horizon: int | None
    seed: int
    episodes: tuple[int, ...]
    policy_seeds: tuple[int, ...]
    seed_stride: int | None

    @classmethod
    def draw(cls, seed, raises=True):
        """Return the case of a seed. Unless it `raises`, the policy answers every call."""
        rng = random.Random(seed)
        limit = rng.randint(1, 20)
        habits = Habits.draw(rng, limit)
        traits = Traits.draw(rng, habits.has_gear, raises)

        asked_limit = None
        may_be_cut = habits.success_from != "last info"
        if may_be_cut and rng.random() < 0.4:
            asked_limit = rng.randint(1, 25)

        return cls(
            habits=habits,
            traits=traits,
            registered_limit=limit,
            asked_limit=asked_limit,
            episode_end=rng.choice(["goal", "horizon"]),
            action_horizon=rng.choice([None, None, None, 1, 3]),
            seed=rng.choice([0, 1, 300]),
            episodes=tuple(sorted(rng.sample(range(40), rng.randint(3, 9)))),
            policy_seeds=tuple(rng.sample(range(9), rng.randint(1, 2))),
            seed_stride=rng.choice([None, None, 1000]),
        )

    def options(self):
        """Return the arguments of `robotrial.run`, but for the policy and the layout."""
        episode_length_s = None
        if self.asked_limit:
            episode_length_s = self.asked_limit * self.habits.dt

        return {
            "task": f"support.differential.environment:{ID}",
            "task_args": asdict(self.habits) | {"max_episode_steps": self.registered_limit},
            "success_key": self.habits.success_key,
            "episode_length_s": episode_length_s,
            "episode_end": self.episode_end,
            "action_horizon": self.action_horizon,
            "seed": self.seed,
            "episode_indices": ",".join(map(str, self.episodes)),
            "policy_seed": self.policy_seeds,
            "seed_stride": self.seed_stride,
        }
