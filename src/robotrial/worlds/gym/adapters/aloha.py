"""The two tasks of ALOHA, from the package gym-aloha."""

from typing import Any

from robotrial.core.features import ENVIRONMENT_STATE, STATE
from robotrial.helpers.errors import unknown
from robotrial.worlds.gym.adapters.base import Adapter, Pixels, import_simulator
from robotrial.worlds.gym.frames import resized
from robotrial.worlds.gym.options import GymTaskOptions

_IDS = {
    "aloha-transfer-cube": "gym_aloha:gym_aloha/AlohaTransferCube-v0",
    "aloha-insertion": "gym_aloha:gym_aloha/AlohaInsertion-v0",
}
_CAMERA = "top"
_WIDTH = 640
_HEIGHT = 480


class Aloha(Adapter):
    """Two ViperX arms hand a cube over, or put a peg into a socket. The action is their 14 joint targets."""

    success_key = "is_success"
    modules = ("mujoco",)

    def __init__(self, config: GymTaskOptions) -> None:
        super().__init__(config)
        if self.name not in _IDS:
            raise unknown("task of ALOHA", self.name, _IDS)
        self._refuse_observation_arguments(("obs_type", "observation_width", "observation_height"))
        self.env_id = _IDS[self.name]
        import_simulator("gym_aloha.env", "gym-aloha")

    def make(self, arguments: dict[str, Any]) -> Any:
        """Build an environment that draws nothing in a step."""
        import gymnasium

        from robotrial.worlds.gym.adapters.aloha_env import WithoutPictures

        own_arguments: dict[str, Any] = {"obs_type": "pixels_agent_pos", "render_mode": "rgb_array"}
        return WithoutPictures(gymnasium.make(self.env_id, **(arguments | own_arguments)))

    def pixels(self, env: Any, size: tuple[int, int] | None) -> Pixels:
        """The camera above the table. gym-aloha draws one size, so any other is resized from that."""
        frame = env.physics.render(height=_HEIGHT, width=_WIDTH, camera_id=_CAMERA)
        return {_CAMERA: resized(frame, size)}

    def feature_sources(self) -> dict[str, str]:
        """What the two arrays hold."""
        return {
            STATE: "the 6 joints and the gripper of the left arm, and then of the right",
            ENVIRONMENT_STATE: "each object's position and quaternion",
        }
