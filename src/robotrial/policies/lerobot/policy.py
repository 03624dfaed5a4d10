"""Asking a lerobot model for actions, so that its queues, its history and its noise belong to the trial.

lerobot's `select_action` keeps one queue for a whole batch, whose rows must start together and keep their places.
"""

import gc
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from robotrial.core.policy import RESET, SEED, SLOT, STEP, BasePolicy
from robotrial.policies.lerobot.checkpoint import Checkpoint
from robotrial.policies.lerobot.description import ACTION, describe_checkpoint
from robotrial.policies.lerobot.mapping import PROMPT
from robotrial.policies.lerobot.noise import seeded, seeded_by_row
from robotrial.policies.padding import PAD_BATCHES

_WITH_HISTORY = ("diffusion", "vqbet")
_BATCHED = ("act", "smolvla", "pi0", "pi05", *_WITH_HISTORY)
"""The types whose only memory is a queue of actions and the last observations, and whose rows are independent."""


def policy_for(checkpoint: Checkpoint) -> BasePolicy:
    """The fastest policy that gives the actions of the checkpoint's own `select_action`."""
    config = checkpoint.config
    if config.type not in _BATCHED:
        return SteppingPolicy(checkpoint)
    if getattr(config, "temporal_ensemble_coeff", None) is not None:
        return EnsemblingPolicy(checkpoint)
    return ChunkPolicy(checkpoint)


class _LeRobotPolicy(BasePolicy):
    """What the three ways of asking share. A request has LeRobot's keys, with images as uint8 (height, width, 3)."""

    reproducible = True

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._metadata = describe_checkpoint(checkpoint, reads_other_features=not self.batched)
        self._is_image = {described["name"]: described["is_image"] for described in self._metadata["lerobot_inputs"]}
        if self.batched and checkpoint.device.type == "cpu":
            self._metadata[PAD_BATCHES] = 1  # There a batch gains little, and a single row has lerobot's own bits.

        self._unpadded_tokenizers = []
        for step in checkpoint.preprocessor.steps:
            if getattr(step, "padding", None) == "longest":
                self._unpadded_tokenizers.append(step)

    @property
    def metadata(self) -> dict[str, Any]:
        """The checkpoint's identity, and the inputs that the transform `lerobot` is to find for it."""
        return self._metadata

    def _seeds(self, obs: dict[str, Any]) -> list[int]:
        """The seed of each row. Raises `ValueError` for a request whose axes are not as the metadata asks."""
        if SEED not in obs or np.ndim(obs[SEED]) != int(self.batched):
            raise ValueError(f"Send {SEED}, and batches as the metadata says. Leave out --batched and --unbatched.")
        return np.atleast_1d(obs[SEED]).tolist()

    def _as_batch(self, obs: dict[str, Any], index: Any = ()) -> dict[str, Any]:
        """A request as `lerobot-eval` gives it to the preprocessor. `index` picks (B, ...) out of each array."""
        batch: dict[str, Any] = {PROMPT: np.atleast_1d(obs.get(PROMPT, "")).tolist()}
        for name, is_image in self._is_image.items():
            if name not in obs:
                continue
            values = torch.tensor(obs[name][index])
            if is_image:
                batch[name] = _as_unit_image(values.to(self._checkpoint.device))
            else:
                batch[name] = values.float()
        return batch

    def _preprocess(self, batch: dict[str, Any]) -> dict[str, Any]:
        # The longest prompt of a batch must not set the length, and with it the bits, of the others.
        padding = "longest" if len(batch[PROMPT]) == 1 else "max_length"
        for tokenizer in self._unpadded_tokenizers:
            tokenizer.padding = padding
        return self._checkpoint.preprocessor(batch)

    @contextmanager
    def _inferring(self) -> Iterator[None]:
        device_type = self._checkpoint.device.type
        with torch.inference_mode(), torch.autocast(device_type, enabled=self._checkpoint.config.use_amp):
            yield


class ChunkPolicy(_LeRobotPolicy):
    """Returns all the actions that `select_action` would queue, for a whole batch. It remembers nothing."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self._metadata["action_horizon"] = _chunk_length(checkpoint.config)  # It goes before a world's own default.
        self._history_steps = None
        if checkpoint.config.type in _WITH_HISTORY:
            self._history_steps = checkpoint.config.n_obs_steps
            self._metadata["history_steps"] = self._history_steps
        if _has_relative_actions(checkpoint):
            self._metadata["notes"].append(
                "The checkpoint's actions are relative. A chunk is added to the state that the model saw, as in "
                "training. lerobot-eval adds each action to a newer state, and so can score otherwise."
            )

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        """The (T, B, D) chunk for a batch."""
        seeds = self._seeds(obs)
        model = self._checkpoint.model
        model.reset()

        with self._inferring():
            latest = self._show_history(obs)
            with seeded_by_row(seeds, self._checkpoint.device):
                first_action = model.select_action(latest)
            chunk = torch.stack([first_action, *_action_queue(model)], dim=1)
            actions = self._checkpoint.postprocessor(chunk)
        return {"actions": _as_array(actions).swapaxes(0, 1)}

    def _show_history(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Let the model store all observations but the latest, which is returned, preprocessed."""
        if self._history_steps is None:
            return self._preprocess(self._as_batch(obs))

        model = self._checkpoint.model
        *earlier, latest = [self._as_batch(obs, np.s_[:, step]) for step in range(self._history_steps)]
        for batch in earlier:
            _action_queue(model).append(None)  # While an action waits, the model only stores what it sees.
            model.select_action(self._preprocess(batch))
        return self._preprocess(latest)


class EnsemblingPolicy(_LeRobotPolicy):
    """ACT with temporal ensembling. The model is asked for a batch at every step. Each trial has its own average."""

    stateful = True

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self._ensemblers = _Memories(lambda: deepcopy(checkpoint.model.temporal_ensembler))

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        """The (B, D) actions of one step."""
        self._seeds(obs)
        ensemblers = list(map(self._ensemblers.recall, obs[SLOT], obs[RESET], obs[STEP]))
        with self._inferring():
            chunks = self._checkpoint.model.predict_action_chunk(self._preprocess(self._as_batch(obs)))
            averages = [ensembler.update(chunk[None]) for ensembler, chunk in zip(ensemblers, chunks, strict=True)]
            actions = self._checkpoint.postprocessor(torch.cat(averages))
        return {"actions": _as_array(actions)}

    def reset(self) -> None:
        """Forget all trials."""
        self._ensemblers.clear()


class SteppingPolicy(_LeRobotPolicy):
    """Calls `select_action` at every step, for one trial at a time, which is right for a model of any type.

    Each trial has a copy of the model and of its processors, so it does not matter where they keep their memory.
    The copies share the weights.
    """

    batched = False
    stateful = True

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self._shared = {id(candidate): candidate for candidate in gc.get_objects() if _is_shared(candidate)}
        self._copies = _Memories(self._new_copy)
        self._new_copy()  # A model that cannot be copied is to fail now.

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        """The (D,) action of one step."""
        (seed,) = self._seeds(obs)
        with seeded(seed, self._checkpoint.device):
            own = self._copies.recall(obs[SLOT], obs[RESET], obs[STEP])
            with self._inferring():
                batch = own.preprocessor(self._as_batch(obs, np.newaxis))
                actions = own.postprocessor(own.model.select_action(batch))
        return {"actions": _as_array(actions)[0]}

    def reset(self) -> None:
        """Forget all trials."""
        self._copies.clear()

    def _new_copy(self) -> Checkpoint:
        copy = deepcopy(self._checkpoint, memo=dict(self._shared))
        copy.model.reset()
        return copy


class _Memories:
    """What is remembered of the trial in each slot. `make` gives the memory of a trial that begins."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._by_slot: dict[int, Any] = {}
        self._due_steps: dict[int, int] = {}

    def recall(self, slot: int, is_start: bool, step: int) -> Any:
        """The memory for a trial's next step. Raises `ValueError` if a step is left out or comes twice."""
        if is_start:
            self._by_slot[slot] = self._make()
        elif self._due_steps.get(slot) != step:
            raise ValueError(f"This checkpoint must see each step of a trial once, and step {step} is out of turn.")
        self._due_steps[slot] = step + 1
        return self._by_slot[slot]

    def clear(self) -> None:
        """Forget all trials."""
        self._by_slot.clear()
        self._due_steps.clear()


def _is_shared(candidate: object) -> bool:
    """Whether an object is large and never changes: a weight, also one that no model registers, or a tokenizer."""
    class_names = {ancestor.__name__ for ancestor in type(candidate).__mro__}
    return not class_names.isdisjoint({"Parameter", "PreTrainedTokenizerBase", "ProcessorMixin"})


def _chunk_length(config: Any) -> int:
    if config.type == "vqbet":
        return config.action_chunk_size
    return config.n_action_steps


def _action_queue(model: Any) -> deque[Any]:
    if hasattr(model, "_action_queue"):
        return model._action_queue
    return model._queues[ACTION]


def _has_relative_actions(checkpoint: Checkpoint) -> bool:
    return any(hasattr(step, "relative_step") and step.enabled for step in checkpoint.postprocessor.steps)


def _as_unit_image(images: Any) -> Any:
    """(B, height, width, 3) uint8 as (B, 3, height, width) float32, from 0 to 1."""
    channels_first = images.permute(0, 3, 1, 2).contiguous()
    brightest = torch.tensor(255.0, device=images.device)  # A GPU multiplies by a plain number's inverse, and rounds.
    return channels_first.float() / brightest


def _as_array(actions: Any) -> np.ndarray:
    return actions.float().cpu().numpy()
