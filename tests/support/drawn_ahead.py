"""The pictures of trials that are stepped together, and so drawn ahead, beside those of trials stepped one by one.

    python -m support.drawn_ahead TASK SIDE [OPTIONS]     in an environment that has robosuite

It prints counts of pictures as JSON. OPTIONS is a JSON object of further options of a run.
"""

import json
import sys
from contextlib import closing
from unittest.mock import patch

import numpy as np

from robotrial.core.world import Sensors
from robotrial.worlds.robosuite.renderer import Renderer
from support.fast_stepping import wander
from support.trial_orders import episodes_of, open_world

_SLOTS = np.array([0, 2])
_CHUNKS = (2, 2, 2, 3, 3, 0, 1)
"""The steps between two observations. The world guesses three of them rightly."""


def pictures(task, side, options, together):
    """Every picture of two trials, as bytes."""
    sensors = Sensors(cameras=True, image_size=(side, side + 1))
    seen = []
    with closing(open_world(task, options)) as world:
        world.reset(_SLOTS, episodes_of(task, len(_SLOTS), options))
        actions = iter(wander(world.action_space.low, world.action_space.high, sum(_CHUNKS)))
        for steps in (0, *_CHUNKS):
            for _ in range(steps):
                action = next(actions)
                for slots in [_SLOTS] if together else _SLOTS[:, None]:
                    world.step(slots, np.tile(action, (len(slots), 1)))
            for camera in world.observe(_SLOTS, sensors)["images"].values():
                seen += [image.tobytes() for image in camera["rgb"]]
    return seen


def main(task, side, options="{}"):
    arguments = (task, int(side), json.loads(options))
    on_demand = pictures(*arguments, together=False)
    with patch.object(Renderer, "finish", autospec=True, side_effect=Renderer.finish) as finish:
        ahead = pictures(*arguments, together=True)

    unequal = sum(one != other for one, other in zip(ahead, on_demand, strict=True))
    counts = {"pictures": len(ahead), "distinct": len(set(ahead)), "drawn_ahead": finish.call_count, "unequal": unequal}
    print(json.dumps(counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
