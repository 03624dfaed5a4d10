"""Applying one trial's axes to its row of a batched observation, without writing into the world's own arrays."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from robotrial.core.variation import Change, InvalidSceneError, SceneAxis
from robotrial.helpers import nested
from robotrial.helpers.errors import InputError
from robotrial.helpers.nested import KeyPath
from robotrial.variations import recycling
from robotrial.variations.axes import IMAGE_SIZES, ImageContext, ObservationAxis
from robotrial.variations.layout import Layout, camera_of, channels_last, read_only

PROMPT = "prompt"

_COLOR_CHANNELS = 3
_AXES_OF_A_BATCH = 4
_ARRAY_TYPES = (np.ndarray, np.generic)

Touched = defaultdict[Change, list[KeyPath]]
"""For each change, the keys of the values that it has altered."""


class _Copy(NamedTuple):
    """The copy of one of an observation's values. Only the rows that no axis replaces are ever copied."""

    original: Any
    rows: Any
    unvaried_rows: set[int]

    def completed(self) -> Any:
        for row in self.unvaried_rows:
            self.rows[row] = self.original[row]
        if isinstance(self.rows, list) and isinstance(self.original, np.ndarray):  # Its texts may have grown.
            texts = [np.asarray(text).item() for text in self.rows]
            return np.array(texts, dtype=self.original.dtype.kind).reshape(self.original.shape)
        return self.rows


class VariedBatch:
    """An observation in which rows are replaced, in arrays of its own."""

    def __init__(self, observation: Mapping[str, Any], size: int) -> None:
        layout = Layout.of(observation, size)
        self.layout = layout
        self.image_sizes = layout.image_sizes()
        self.state_names = {path: "/".join(map(str, path)) for path in layout.states}
        self._observation = observation
        self._size = size
        self._copies: dict[KeyPath, _Copy] = {}

    def replace(self, path: KeyPath, values: Any, row: int, varied: Any) -> None:
        """Put something else in place of one row of the observation's `values`, which are under these keys."""
        if path not in self._copies:
            rows = list(values) if path in self.layout.texts else recycling.empty_like(values)
            self._copies[path] = _Copy(values, rows, set(range(self._size)))
        copy = self._copies[path]
        copy.rows[row] = varied
        copy.unvaried_rows.discard(row)

    def observation(self) -> dict[str, Any]:
        """The observation with all that has been replaced."""
        return nested.with_values(self._observation, {path: copy.completed() for path, copy in self._copies.items()})


class ObservationChanges:
    """What one trial's variation does to its observations."""

    def __init__(self, changes: Sequence[Change]) -> None:
        self._visible_scene_changes = [change for change in changes if is_visible_scene_change(change)]
        self._image_methods = _methods(changes, "vary_image")
        self._depth_methods = _methods(changes, "vary_depth")
        self._state_methods = _methods(changes, "vary_state")
        self._prompt_methods = _methods(changes, "vary_prompt")
        self._prompts: dict[str, tuple[str, list[Change]]] = {}
        """For each prompt that the world has given: the varied one, and the changes that have altered it."""

    @property
    def varies_images(self) -> bool:
        """Whether an axis changes images after they are drawn."""
        return bool(self._image_methods)

    @property
    def varies_prompt(self) -> bool:
        """Whether an axis changes the prompt."""
        return bool(self._prompt_methods)

    def start_with(self, prompt: str) -> None:
        """Vary the trial's first prompt. Raises `InvalidSceneError` if an axis cannot."""
        self._prompts[prompt] = self._varied_prompt(prompt)

    def report(self) -> dict[str, Any]:
        """The keys of the record for a prompt that was varied."""
        if not self._prompts:
            return {}
        own, (varied, _) = next(iter(self._prompts.items()))
        if varied == own:
            return {}
        return {"prompt": varied, "episode_prompt": own}

    def apply(self, batch: VariedBatch, row: int, step: int) -> Touched:
        """Vary the trial's row of a batch, at this step."""
        touched: Touched = defaultdict(list)
        if batch.layout.images:
            touched |= {change: [*batch.layout.images, *batch.layout.depths] for change in self._visible_scene_changes}
        if self._image_methods and batch.layout.images:
            self._apply_to_images(batch, row, step, touched)
        if self._image_methods and batch.layout.other_pictures:
            self._note_other_pictures(batch.layout.other_pictures)
        if self._depth_methods:
            self._apply_to_depths(batch, row, step, touched)
        if self._state_methods:
            self._apply_to_states(batch, row, step, touched)
        if self._prompt_methods:
            self._apply_to_texts(batch, row, touched)
        return touched

    def vary_image(self, image: np.ndarray, context: ImageContext) -> tuple[np.ndarray, list[Change]]:
        """One (height, width, channels) image after all axes, and the changes that have altered it."""
        return _through(self._image_methods, image, context)

    def _apply_to_images(self, batch: VariedBatch, row: int, step: int, touched: Touched) -> None:
        for change in self._image_methods:
            change.drawn.setdefault(IMAGE_SIZES, batch.image_sizes)

        for path, images in batch.layout.images.items():
            context = ImageContext(camera_of(path), tuple(batch.image_sizes), step)
            is_one_frame = images.ndim == _AXES_OF_A_BATCH and images.shape[-1] == _COLOR_CHANNELS
            vary = self.vary_image if is_one_frame else self._vary_frames
            varied, changes = vary(images[row], context)
            if changes:
                batch.replace(path, images, row, varied)
            _note(touched, changes, path)

    def _vary_frames(self, images: np.ndarray, context: ImageContext) -> tuple[np.ndarray, list[Change]]:
        """As `vary_image`, also with channels first, an alpha channel, or a stack of frames with the oldest first."""
        varied = images.copy()
        frames = channels_last(varied)[..., :_COLOR_CHANNELS]
        changes: list[Change] = []
        for age, index in enumerate(reversed(list(np.ndindex(frames.shape[:-3])))):
            step = max(0, context.step - age)
            frames[index], own_changes = self.vary_image(read_only(frames[index]), replace(context, step=step))
            changes += [change for change in own_changes if change not in changes]
        return varied, changes

    def _note_other_pictures(self, paths: Sequence[KeyPath]) -> None:
        names = ", ".join("/".join(map(str, path)) for path in paths)
        note = f"The axes of images change only uint8 arrays with 1, 3 or 4 channels, and so not {names}."
        notes = next(iter(self._image_methods)).notes
        if note not in notes:
            notes.append(note)

    def _apply_to_depths(self, batch: VariedBatch, row: int, step: int, touched: Touched) -> None:
        for path, depths in batch.layout.depths.items():
            cameras = tuple(batch.image_sizes) or tuple(map(camera_of, batch.layout.depths))
            varied, changes = _through(self._depth_methods, depths[row], ImageContext(camera_of(path), cameras, step))
            if changes:
                batch.replace(path, depths, row, varied)
            _note(touched, changes, path)

    def _apply_to_states(self, batch: VariedBatch, row: int, step: int, touched: Touched) -> None:
        for path, states in batch.layout.states.items():
            varied, changes = _through(self._state_methods, states[row, ...], batch.state_names[path], step)
            if changes:
                batch.replace(path, states, row, varied)
            _note(touched, changes, path)

    def _apply_to_texts(self, batch: VariedBatch, row: int, touched: Touched) -> None:
        """Replace the prompt wherever it stands. An environment may also have it in its own observation."""
        texts_by_path = batch.layout.texts
        if (PROMPT,) in texts_by_path:
            self._learn_prompt(str(texts_by_path[PROMPT,][row]))

        for path, texts in texts_by_path.items():
            text = texts[row]
            if isinstance(text, np.ndarray) and text.size == 1:
                text = text.item()
            if not isinstance(text, str) or text not in self._prompts:
                continue
            varied, changes = self._prompts[text]
            if changes:
                batch.replace(path, texts, row, varied)
            _note(touched, changes, path)

    def _learn_prompt(self, prompt: str) -> None:
        """Vary a prompt that an environment gives in mid-trial, when it is too late to leave the trial out."""
        if prompt in self._prompts:
            return
        try:
            self._prompts[prompt] = self._varied_prompt(prompt)
        except InvalidSceneError as error:
            self._prompts[prompt] = (prompt, [])
            next(iter(self._prompt_methods)).notes.append(f"A later prompt was not varied. {error}")

    def _varied_prompt(self, prompt: str) -> tuple[str, list[Change]]:
        changes: list[Change] = []
        if not prompt:
            return prompt, changes
        for change, method in self._prompt_methods.items():
            varied = method(prompt, change)
            if not isinstance(varied, str):
                raise InputError(f"The axis {change.axis.name} returned {type(varied).__name__}. Return a text.")
            if varied != prompt:
                changes.append(change)
            prompt = varied
        return prompt, changes


def is_visible_scene_change(change: Change) -> bool:
    """Whether a change is to the scene, and shows only in its images."""
    return isinstance(change.axis, SceneAxis) and change.axis.affects == "images"


def checked(varied: Any, given: np.ndarray, change: Change) -> np.ndarray:
    """What an axis has returned for an array. Raises `InputError` unless it can take the array's place."""
    is_array = isinstance(varied, _ARRAY_TYPES)
    if is_array and varied.shape == given.shape and (varied.dtype == given.dtype or given.dtype != np.uint8):
        return varied
    returned = f"{varied.dtype} of shape {varied.shape}" if is_array else type(varied).__name__
    raise InputError(f"The axis {change.axis.name} returned {returned}. Return {given.dtype} of shape {given.shape}.")


def _methods(changes: Sequence[Change], name: str) -> dict[Change, Callable[..., Any]]:
    """The method of this name, of each change whose axis defines it."""
    return {
        change: getattr(change.axis, name)
        for change in changes
        if isinstance(change.axis, ObservationAxis) and change.axis.defines(name)
    }


def _through(
    methods: Mapping[Change, Callable[..., Any]], values: np.ndarray, *arguments: Any
) -> tuple[np.ndarray, list[Change]]:
    """An array after each of the methods in turn, and the changes that have altered it."""
    changes = []
    for change, method in methods.items():
        varied = method(values, *arguments, change)
        if varied is not values:
            values = checked(varied, values, change)
            changes.append(change)
    return values, changes


def _note(touched: Touched, changes: Sequence[Change], path: KeyPath) -> None:
    for change in changes:
        touched[change].append(path)
