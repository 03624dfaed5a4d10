"""An axis of observations and one of actions. Both work in every world.

robotrial run --problem stack2 --policy demo --vary examples.axes.own:Vignette=0.8
robotrial stress --problem stack2 --policy demo --axes examples.axes.own:Miscalibration
"""

import numpy as np

import robotrial
from robotrial.variations.axes import ActionContext, ImageContext


class Vignette(robotrial.ObservationAxis):
    """The corners of each image lose this share of their brightness."""

    name = "vignette"
    unit = "share"
    levels = (0.3, 0.6, 0.9)
    max_level = 1

    def vary_image(self, image: np.ndarray, context: ImageContext, change: robotrial.Change) -> np.ndarray:
        """Darken each pixel by the square of its distance from the centre."""
        height, width = image.shape[:2]
        squared = np.linspace(-1, 1, height)[:, None] ** 2 + np.linspace(-1, 1, width) ** 2
        gain = 1 - change.level * squared / 2
        return np.rint(image * gain[..., None]).astype(np.uint8)


class Miscalibration(robotrial.ActionAxis):
    """One of the first three columns of every action is off by this much, for the whole episode."""

    name = "miscalibration"
    unit = "action units"
    levels = (0.01, 0.03, 0.1)

    def vary_actions(self, actions: np.ndarray, context: ActionContext, change: robotrial.Change) -> np.ndarray:
        """Draw the column from the episode, put it on record, and add the level to it."""
        column = int(change.rng().integers(min(3, actions.shape[1])))
        change.drawn["column"] = column
        shifted = actions.copy()
        shifted[:, column] += change.level
        return shifted
