"""A prompt as a vector, for a policy that reads no text, such as ACT.

Checkpoints are trained on these numbers, so they must never change.
"""

import hashlib
import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

PROMPT_CODE_SIZE = 64
"""The width of a code. It is no multiple of 7, which tells it from a list of poses."""


def encode_prompts(prompts: Sequence[str]) -> np.ndarray:
    """The code of each prompt, as (prompts, `PROMPT_CODE_SIZE`) float32 with a variance of about 1.

    Each word at its place in the prompt is hashed to a vector of signs, and these are summed. So prompts that share
    most words get near codes, and swapping two words changes the code. Case and punctuation do not count.
    """
    return np.array([_encode(prompt) for prompt in prompts], dtype=np.float32).reshape(-1, PROMPT_CODE_SIZE)


@lru_cache(maxsize=1024)
def _encode(prompt: str) -> np.ndarray:
    words = re.findall(r"\w+", prompt.lower())

    total = np.zeros(PROMPT_CODE_SIZE)
    for place, word in enumerate(words):
        digest = hashlib.sha256(f"{place} {word}".encode()).digest()
        bits = np.unpackbits(np.frombuffer(digest, dtype=np.uint8), count=PROMPT_CODE_SIZE)
        total += 2.0 * bits - 1
    return total / np.sqrt(max(len(words), 1))
