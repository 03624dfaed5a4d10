"""A Hugging Face image-text model as the high level."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from robotrial.core.policy import BasePolicy
from robotrial.helpers import extras
from robotrial.helpers.errors import InputError, unknown
from robotrial.policies import molmo

STYLES = ("general", "molmo")
TEMPLATE = """\
You command a robot arm that moves blocks on a table. The first picture shows the table from the front, and is 640 \
pixels wide and 360 high. A second picture, if there is one, is from the gripper.

The commands, where <x, y> is a pixel of the first picture, counted from its top left corner:
pick <x, y>: grasp the block whose centre is there
place <x, y>: put the held block on the block whose centre is there
place on table <x, y>: put the held block on the table there
flip forward <x, y>, flip backward <x, y>, flip left <x, y>, flip right <x, y>: tip that block onto its side
rotate cw <x, y>, rotate ccw <x, y>: give that block a quarter turn
done: the goal is reached

Goal: {goal}
Your previous answer: {previous}
Answer with the next command and nothing else, with numbers in place of x and y."""


class VisionLanguageModel(BasePolicy):
    """Asks the model for each environment's next command, and decodes greedily.

    Args:
        model: A name on the Hugging Face Hub, or a folder.
        revision: A branch, tag or commit on the Hub.
        style: `general` or `molmo`. Unset: `molmo` for a checkpoint of that architecture.
        template: The question, with {goal} and {previous} in it, in place of the style's.
        prompt_mode: How the goal is to be phrased: `stack_extract` or `stack_ai2`. Unset: as the episode has it.
        y_offset_px: How far below its target the model puts a points tag. Unset: 5 in the style `molmo`, else 0.
        batch_size: Environments per forward pass. Above 1, an answer can depend on the others in its batch.
        trust_remote_code: Run the Python code that comes with the checkpoint.
        processor_args: Further arguments of `AutoProcessor.from_pretrained`.
    """

    def __init__(
        self,
        model: str,
        *,
        revision: str | None = None,
        style: str | None = None,
        template: str | None = None,
        prompt_mode: str | None = None,
        y_offset_px: float | None = None,
        front_view_only: bool = False,
        max_new_tokens: int = 256,
        batch_size: int = 1,
        device: str | None = None,
        dtype: str | None = None,
        trust_remote_code: bool = False,
        processor_args: dict[str, Any] | None = None,
    ) -> None:
        _check(style, template, prompt_mode, trust_remote_code, max_new_tokens=max_new_tokens, batch_size=batch_size)
        extras.require("vlm")
        import torch
        from transformers import AutoModelForImageTextToText, AutoProcessor

        folder = Path(model).expanduser()
        checkpoint = str(folder.resolve()) if model and folder.is_dir() else model
        device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        dtype = dtype or ("float32" if device == "cpu" else "auto")  # Most CPUs only emulate bfloat16.
        source: dict[str, Any] = {"revision": revision, "trust_remote_code": trust_remote_code}
        self._model = AutoModelForImageTextToText.from_pretrained(checkpoint, dtype=dtype, **source).to(device).eval()
        self._processor = AutoProcessor.from_pretrained(checkpoint, **source, **(processor_args or {}))
        self._processor.tokenizer.padding_side = "left"

        style = style or ("molmo" if "molmo" in self._model.config.model_type.lower() else "general")
        self._template = template or (TEMPLATE if style == "general" else None)
        self._y_offset = molmo.Y_OFFSET_PX * (style == "molmo") if y_offset_px is None else float(y_offset_px)
        self._cameras = ("hl_front_rgb", "hl_gripper_rgb")[: 1 if front_view_only else 2]
        self._max_new_tokens, self._batch_size = max_new_tokens, batch_size
        self.reproducible = batch_size == 1
        self._metadata = {
            "checkpoint": checkpoint,
            "revision": None if folder.is_dir() else _commit(checkpoint, revision),
            "style": style,
            "template": self._template,
            "y_offset_px": self._y_offset,
            "max_new_tokens": max_new_tokens,
            "dtype": str(self._model.dtype),
            "processor_args": processor_args or {},
            "hl_front_view_only": front_view_only,
            "hl_prompt_mode": prompt_mode,
            "hl_html_v2_variant": "target" if style == "molmo" else None,
        }

    @property
    def metadata(self) -> dict[str, Any]:
        return self._metadata

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        if "hl_goal" not in obs:
            raise InputError("This model gives commands and moves no robot. Name it with --high-level.")
        goals = obs["hl_goal"]
        previous = obs.get("hl_prev_action", [""] * len(goals))
        chats = [
            self._chat([obs[camera][row] for camera in self._cameras], str(goals[row]), str(previous[row]))
            for row in range(len(goals))
        ]
        batches = (chats[first : first + self._batch_size] for first in range(0, len(chats), self._batch_size))
        answers = [answer.strip() for batch in batches for answer in self._generate(batch)]
        return {"hl_model_text": [molmo.command_text(text, self._y_offset) for text in answers], "hl_raw_text": answers}

    def _chat(self, pictures: list[np.ndarray], goal: str, previous: str) -> list[dict[str, Any]]:
        if self._template is None:
            text = molmo.question(goal, previous)
        else:  # Not str.format, as a template may show JSON.
            parts = self._template.split("{goal}")
            text = goal.join(part.replace("{previous}", previous or "none") for part in parts)
        images = [{"type": "image", "image": Image.fromarray(picture)} for picture in pictures]
        return [{"role": "user", "content": [*images, {"type": "text", "text": text}]}]

    def _generate(self, chats: list[list[dict[str, Any]]]) -> list[str]:
        inputs = self._processor.apply_chat_template(
            chats,
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs={"padding": True},
        ).to(self._model.device, self._model.dtype)
        tokens = self._model.generate(**inputs, max_new_tokens=self._max_new_tokens, do_sample=False, num_beams=1)
        start = 0 if self._model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
        return self._processor.tokenizer.batch_decode(tokens[:, start:], skip_special_tokens=True)


def _commit(checkpoint: str, revision: str | None) -> str:
    """The Hub's cache keeps a model's files in a folder that is named after their commit."""
    from transformers.utils import cached_file

    return Path(cached_file(checkpoint, "config.json", revision=revision, local_files_only=True)).parent.name


def _check(style: str | None, template: str | None, mode: str | None, trust: object, **counts: object) -> None:
    if style not in (None, *STYLES):
        raise unknown("style", str(style), STYLES)
    if mode not in (None, *molmo.PROMPT_MODES):
        raise unknown("prompt_mode", str(mode), molmo.PROMPT_MODES)
    if template is not None and "{goal}" not in template:
        raise InputError("The template has no {goal}. Put that where the episode's goal is to stand.")
    if not isinstance(trust, bool):  # The text "false" would count as consent.
        raise InputError(f"trust_remote_code is {trust!r}. It takes true or false, without quotes.")
    for name, value in counts.items():
        if not isinstance(value, int) or value < 1:
            raise InputError(f"{name} is {value!r}. It takes a whole number from 1 up.")
