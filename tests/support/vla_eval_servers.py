"""vla-eval's own server loop, around models that stand in for real ones.

`python -m support.vla_eval_servers PORT` serves a `Seeker`.
"""

import sys
import threading
from contextlib import contextmanager
from functools import cache
from importlib import import_module

import anyio.from_thread
import numpy as np

from support.environments import python_of
from support.toy import STEP

PATIENCE_S = 60
"""For what must happen. No passing test waits this long."""


@cache
def packages():
    """Return the folder that holds vla-eval, and nothing else."""
    (folder,) = python_of("vla-eval-alone").parents[1].glob("lib/*/site-packages")
    return folder


def stock(name):
    """Import a module of vla-eval."""
    if str(packages()) not in sys.path:
        sys.path.append(str(packages()))
    return import_module(f"vla_eval.{name}")


def spec(**constants):
    """Return a spec whose components are those of vla-eval with these names."""
    return {name: getattr(stock("specs"), constant) for name, constant in constants.items()}


def stand_in(predict, params=None, actions=None, observations=None, on_start=None, **options):
    """Return a model server that calls `predict(observation, context)`, and keeps what it is told.

    Its `events` are (kind, session, payload), and its `batch_sizes` are those of the model's calls. `options` are the
    stock ones, such as `chunk_size`.
    """

    class StandIn(stock("model_servers.predict").PredictModelServer):
        def __init__(self):
            super().__init__(**options)
            self.events = []
            self.batch_sizes = []
            self.ended = threading.Semaphore(0)

        def payloads(self, kind):
            return [payload for event_kind, _, payload in self.events if event_kind == kind]

        def get_observation_params(self):
            return params or {}

        def get_action_spec(self):
            return actions or {}

        def get_observation_spec(self):
            return observations or {}

        def predict_batch(self, batch, contexts):
            self.batch_sizes.append(len(batch))
            return [{"actions": predict(*call)} for call in zip(batch, contexts, strict=True)]

        async def on_episode_start(self, config, context):
            self.events.append(("start", context.session_id, config))
            await super().on_episode_start(config, context)
            if on_start is not None:
                on_start(config)

        async def on_observation(self, observation, context):
            self.events.append(("observation", context.session_id, observation))
            await super().on_observation(observation, context)

        async def on_episode_end(self, result, context):
            self.events.append(("end", context.session_id, result))
            await super().on_episode_end(result, context)
            self.ended.release()

    return StandIn()


@contextmanager
def serving(model, port=0):
    """Yield the address of vla-eval's server loop, which runs in a thread until the block ends."""
    serve_async = stock("model_servers.serve").serve_async
    with anyio.from_thread.start_blocking_portal() as portal:
        running, port = portal.start_task(serve_async, model, "127.0.0.1", port)
        try:
            yield f"vla-eval://127.0.0.1:{port}"
        finally:
            running.cancel()


def seek(observation, context):
    """A chunk of two steps towards the toy's target, whose offset is the first half of the state."""
    return np.tile(observation["states"][:2] / (2 * STEP), (2, 1))


if __name__ == "__main__":
    stock("model_servers.serve").serve(stand_in(seek, chunk_size=2), "127.0.0.1", int(sys.argv[1]))
