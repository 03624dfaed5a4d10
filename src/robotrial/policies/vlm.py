"""A Hugging Face image-text model as the high level."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from robotrial.core.policy import BasePolicy
from robotrial.helpers import extras
from robotrial.helpers.errors import InputError, unknown
from robotrial.policies.two_level import molmo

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

_DEFAULT_TEMPLATES = {"general": TEMPLATE, "molmo": None}
"""Each style's question. Molmo2's is built by `molmo.question`."""
_DEFAULT_Y_OFFSETS_PX = {"general": 0.0, "molmo": molmo.Y_OFFSET_PX}

_Chat = list[dict[str, Any]]


class VisionLanguageModel(BasePolicy):
    """A high level that asks a vision-language model for each environment's next command, and decodes greedily.

    It is the model loader `hf:`.

    Args:
        model: A name on the Hugging Face Hub, or a folder.
        revision: A branch, tag or commit on the Hub.
        style: `general` or `molmo`. Unset: `molmo` for a checkpoint of that architecture.
        template: The question, with {goal} and {previous} in it, in place of the style's.
        prompt_mode: How the goal is to be phrased: `stack_extract` or `stack_ai2`. Unset: as the episode has it.
        y_offset_px: How far below its target the model puts a points tag. Unset: 5 in the style `molmo`, else 0.
        front_view_only: Leave out the picture from the gripper.
        max_new_tokens: The longest answer, in tokens.
        batch_size: Environments per forward pass. Above 1, an answer can depend on the others in its batch.
        device: The torch device. Unset: a GPU if there is one.
        dtype: The type of the weights. Unset: float32 on a CPU, else the checkpoint's.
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
        _check_wording(style, template, prompt_mode)
        _check_consent(trust_remote_code)
        _check_count("max_new_tokens", max_new_tokens)
        _check_count("batch_size", batch_size)
        extras.require("vlm")

        folder = Path(model).expanduser()
        checkpoint = model
        if model and folder.is_dir():
            checkpoint = str(folder.resolve())
        source = {"revision": revision, "trust_remote_code": trust_remote_code}
        self._model = _load_model(checkpoint, device, dtype, source)
        self._processor = _load_processor(checkpoint, source, processor_args or {})

        style = style or _style_of(self._model)
        self._template = template or _DEFAULT_TEMPLATES[style]
        if y_offset_px is None:
            y_offset_px = _DEFAULT_Y_OFFSETS_PX[style]
        self._y_offset_px = float(y_offset_px)

        self._cameras = ["hl_front_rgb"]
        if not front_view_only:
            self._cameras.append("hl_gripper_rgb")
        self._max_new_tokens = max_new_tokens
        self._batch_size = batch_size
        self.reproducible = batch_size == 1

        self._metadata = {
            "checkpoint": checkpoint,
            "revision": None if folder.is_dir() else _commit(checkpoint, revision),
            "style": style,
            "template": self._template,
            "y_offset_px": self._y_offset_px,
            "max_new_tokens": max_new_tokens,
            "dtype": str(self._model.dtype),
            "processor_args": processor_args or {},
            "hl_front_view_only": front_view_only,
            "hl_prompt_mode": prompt_mode,
            "hl_html_v2_variant": "target" if style == "molmo" else None,
        }

    @property
    def metadata(self) -> dict[str, Any]:
        """The checkpoint, its commit, and the settings that affect an answer."""
        return self._metadata

    def infer(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Return each environment's command as `hl_model_text`, and the model's whole answer as `hl_raw_text`."""
        if "hl_goal" not in obs:
            raise InputError("This model gives commands and moves no robot. Name it with --high-level.")
        goals = obs["hl_goal"]
        previous_answers = obs.get("hl_prev_action", [""] * len(goals))

        chats = []
        for row in range(len(goals)):
            pictures = [obs[camera][row] for camera in self._cameras]
            question = self._question(str(goals[row]), str(previous_answers[row]))
            chats.append(_chat(pictures, question))

        answers = []
        for start in range(0, len(chats), self._batch_size):
            answers += self._generate(chats[start : start + self._batch_size])

        commands = [molmo.command_text(answer, self._y_offset_px) for answer in answers]
        return {"hl_model_text": commands, "hl_raw_text": answers}

    def _question(self, goal: str, previous_answer: str) -> str:
        if self._template is None:
            return molmo.question(goal, previous_answer)

        # Not str.format, as a template may show JSON.
        parts = self._template.split("{goal}")
        filled_parts = [part.replace("{previous}", previous_answer or "none") for part in parts]
        return goal.join(filled_parts)

    def _generate(self, chats: list[_Chat]) -> list[str]:
        """The model's answer to each chat, from one batch."""
        inputs = self._processor.apply_chat_template(
            chats,
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs={"padding": True},
        )
        inputs = inputs.to(self._model.device, self._model.dtype)

        tokens = self._model.generate(**inputs, max_new_tokens=self._max_new_tokens, do_sample=False, num_beams=1)
        if not self._model.config.is_encoder_decoder:  # A decoder's output begins with its input.
            input_length = inputs["input_ids"].shape[1]
            tokens = tokens[:, input_length:]

        answers = self._processor.tokenizer.batch_decode(tokens, skip_special_tokens=True)
        return [answer.strip() for answer in answers]


def _chat(pictures: list[np.ndarray], question: str) -> _Chat:
    """A chat in which the user shows the pictures, and then asks the question."""
    content: list[dict[str, Any]] = [{"type": "image", "image": Image.fromarray(picture)} for picture in pictures]
    content.append({"type": "text", "text": question})
    return [{"role": "user", "content": content}]


def _load_model(checkpoint: str, device: str | None, dtype: str | None, source: dict[str, Any]) -> Any:
    import torch
    from transformers import AutoModelForImageTextToText

    if not device:
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if not dtype:
        dtype = "float32" if device == "cpu" else "auto"  # Most CPUs only emulate bfloat16.
    model = AutoModelForImageTextToText.from_pretrained(checkpoint, dtype=dtype, **source)
    return model.to(device).eval()


def _load_processor(checkpoint: str, source: dict[str, Any], arguments: dict[str, Any]) -> Any:
    from transformers import AutoProcessor

    processor = AutoProcessor.from_pretrained(checkpoint, **source, **arguments)
    processor.tokenizer.padding_side = "left"
    return processor


def _style_of(model: Any) -> str:
    """The style that suits a loaded model's architecture."""
    if "molmo" in model.config.model_type.lower():
        return "molmo"
    return "general"


def _commit(checkpoint: str, revision: str | None) -> str:
    """The commit of a model from the Hub, whose cache keeps the model's files in a folder of that name."""
    from transformers.utils import cached_file

    config_path = cached_file(checkpoint, "config.json", revision=revision, local_files_only=True)
    return Path(config_path).parent.name


def _check_wording(style: str | None, template: str | None, prompt_mode: str | None) -> None:
    if style not in (None, *STYLES):
        raise unknown("style", str(style), STYLES)
    if prompt_mode not in (None, *molmo.PROMPT_MODES):
        raise unknown("prompt_mode", str(prompt_mode), molmo.PROMPT_MODES)
    if template is not None and "{goal}" not in template:
        raise InputError("The template has no {goal}. Put that where the episode's goal is to stand.")


def _check_consent(trust_remote_code: object) -> None:
    if not isinstance(trust_remote_code, bool):  # The text "false" would count as consent.
        raise InputError(f"trust_remote_code is {trust_remote_code!r}. It takes true or false, without quotes.")


def _check_count(name: str, value: object) -> None:
    if not isinstance(value, int) or value < 1:
        raise InputError(f"{name} is {value!r}. It takes a whole number from 1 up.")
