"""Serves a workload's policy with vla-eval's server.

python benchmarks/vla_eval_server.py WORKLOAD PORT FOLDER

WORKLOAD is a name in workload.py, such as LIBERO. The policy logs its calls in FOLDER/calls. FOLDER/episodes gains a
line for each episode: its number of steps, and its end by `time.monotonic`.
"""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import workload
from vla_eval.model_servers.base import SessionContext
from vla_eval.model_servers.predict import PredictModelServer
from vla_eval.model_servers.serve import serve

_NUM_CAMERAS = 2


class WorkloadServer(PredictModelServer):
    """A workload's policy on vla-eval's server, which buffers the chunks.

    It does not batch, as a policy that takes no time would only wait for the batch.
    """

    def __init__(self, served: workload.Workload, folder: Path) -> None:
        super().__init__(chunk_size=served.horizon)
        policy_class = getattr(workload, served.policy)
        self._policy = policy_class(log=str(folder / "calls"), **served.policy_args)
        self._image_shape = (served.side, served.side, 3)
        self._episode_log = folder / "episodes"

    def predict(self, obs: dict[str, Any], ctx: SessionContext) -> dict[str, Any]:
        """Return the chunk that starts at this step, of shape (horizon, action size)."""
        shapes = [image.shape for image in obs["images"].values()]
        if shapes != [self._image_shape] * _NUM_CAMERAS:
            raise ValueError("A chunk must begin with both pictures.")

        reply = self._policy.infer({"__step__": np.array([ctx.step])})
        return {"actions": reply["actions"][:, 0]}

    async def on_episode_end(self, result: dict[str, Any], ctx: SessionContext) -> None:
        """Log the episode that has ended."""
        with self._episode_log.open("a") as file:
            print(result["steps"], time.monotonic(), file=file)
        await super().on_episode_end(result, ctx)


if __name__ == "__main__":
    name, port, folder = sys.argv[1:]
    serve(WorkloadServer(getattr(workload, name), Path(folder)), "127.0.0.1", int(port))
