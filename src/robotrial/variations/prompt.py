"""The axis that empties the prompt, or replaces it from a file of paraphrases."""

from collections.abc import Sequence
from pathlib import Path

from robotrial.core.episode import Episode
from robotrial.core.variation import Change, InvalidSceneError
from robotrial.helpers.errors import InputError
from robotrial.variations.axes import ObservationAxis
from robotrial.variations.paraphrases import Paraphrases, join_clauses, read_paraphrases

EMPTY = "empty"
_HASH_DIGITS = 16


class Prompt(ObservationAxis):
    """The policy gets an empty prompt, or a paraphrase that is drawn for the episode."""

    name = "prompt"
    levels = (EMPTY,)
    max_level = 0

    def read_level(self, text: str) -> Paraphrases | str | int:
        """The word `empty`, 0, or what the file of this name holds."""
        if text.lower() == EMPTY:
            return EMPTY
        path = Path(text).expanduser()
        if path.is_file():
            return read_paraphrases(path)
        super().read_level(text)
        return 0

    def level_in_protocol(self, level: Paraphrases | str) -> str:
        """`empty`, or the hash of the paraphrases, wherever their file is."""
        if isinstance(level, Paraphrases):
            return f"paraphrases {level.sha256[:_HASH_DIGITS]}"
        return level

    def describe_levels(self) -> str:
        """The two kinds of level."""
        return f"{EMPTY}, or the path of an existing file of paraphrases"

    def check_episodes(self, episodes: Sequence[Episode], level: Paraphrases | str) -> None:
        """Refuse a file that lacks the prompt of one of these episodes."""
        if not isinstance(level, Paraphrases):
            return
        prompts = dict.fromkeys(episode.prompt for episode in episodes)
        lacking = [prompt for prompt in prompts if prompt and not level.choices(prompt)]
        if lacking:
            raise InputError(
                f"{level.file_name} has no paraphrase for {len(lacking)} of the {len(prompts)} prompts, such as "
                f"{lacking[0]!r}. Add them, or leave out their episodes."
            )

    def vary_prompt(self, prompt: str, change: Change) -> str:
        """The empty text, or one of the prompt's paraphrases."""
        varied = "" if change.level == EMPTY else _paraphrase(prompt, change)
        change.drawn.setdefault("text", varied)
        return varied


def _paraphrase(prompt: str, change: Change) -> str:
    paraphrases: Paraphrases = change.level
    choices = paraphrases.choices(prompt)
    if not choices:
        raise InvalidSceneError(f"The file of paraphrases has none for {prompt!r}.")

    rng = change.rng()
    text = join_clauses([own[rng.integers(len(own))] for own in choices])
    if text in paraphrases.for_any:
        change.notes.append(
            "The paraphrase came from a line that names no prompt, so it fits only if all episodes have the same goal."
        )
    return text
