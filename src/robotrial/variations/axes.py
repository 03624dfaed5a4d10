"""The bases of the axes that need nothing of a world: they change what a policy receives, or what is played."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from robotrial.core.variation import Axis, Change, Effect
from robotrial.core.world import ActionSpace

IMAGE_SIZES = "images_px"
"""The key under an axis of images in a record: the width and the height at which the policy got each camera."""


@dataclass(frozen=True)
class ImageContext:
    """Where and when an image was taken."""

    camera: str
    cameras: tuple[str, ...]
    """All cameras of the trial."""
    step: int
    """How many steps the trial has taken."""
    scale: tuple[float, float] = (1.0, 1.0)
    """The image's width and height over those that the policy gets. Only a video's frame may have others."""


@dataclass(frozen=True)
class ActionContext:
    """Where a chunk of actions stands in its trial."""

    step: int
    """The step at which the first of them is played."""
    space: ActionSpace
    tail: np.ndarray
    """For an axis that `reads_tail`: the (steps, action size) actions that the model gave beyond its horizon."""


class ObservationAxis(Axis):
    """An axis that changes what a policy receives. A subclass defines one of the methods below, or several.

    Each is given one trial's values, and must not write into them. It returns new ones, or the very same object to
    leave them as they are. A step may be observed many times or never, so the result must follow from the arguments.

    Example:
        class Mirror(ObservationAxis):
            def vary_image(self, image, context, change):
                return image[:, ::-1]
    """

    def __init__(self) -> None:
        super().__init__()
        methods: dict[Effect, str] = {"images": "vary_image", "state": "vary_state", "prompt": "vary_prompt"}
        effects = [effect for effect, method in methods.items() if self.defines(method)]
        if self.defines("vary_depth"):
            effects.append("images")
        if not effects:
            raise TypeError(f"it has none of {', '.join(methods.values())}")
        self.affects = effects[0]

    def vary_image(self, image: np.ndarray, context: ImageContext, change: Change) -> np.ndarray:
        """A (height, width, channels) uint8 image, changed. It has three channels, or one."""
        return image

    def vary_depth(self, depth: np.ndarray, context: ImageContext, change: Change) -> np.ndarray:
        """The depth image that goes with a camera's image, changed. Its first axes are its height and width."""
        return depth

    def vary_state(self, values: np.ndarray, name: str, step: int, change: Change) -> np.ndarray:
        """An array of floats, changed. Its `name` joins the observation's keys, as in "agent/joint_pos"."""
        return values

    def vary_prompt(self, prompt: str, change: Change) -> str:
        """The prompt, changed. Raises `InvalidSceneError` if it cannot be, which leaves the trial out."""
        return prompt

    def defines(self, method: str) -> bool:
        """Whether the axis has its own version of one of the methods above."""
        return getattr(type(self), method) is not getattr(ObservationAxis, method)


class ActionAxis(Axis):
    """An axis that changes a policy's actions before the world plays them."""

    affects: Effect = "actions"
    reads_tail: bool = False
    """Whether it needs `ActionContext.tail`."""

    @abstractmethod
    def vary_actions(self, actions: np.ndarray, context: ActionContext, change: Change) -> np.ndarray:
        """What is played in place of one trial's chunk of (steps, action size), in the same shape.

        It is called once for each chunk, in order. An action that is NaN or infinite stays so, whatever this returns.
        """
