"""Content hashes that identify episodes and protocols."""

import hashlib
import json
from typing import Any


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys.

    Floats are rounded first, as the last bits of a sampled scene differ between processors.
    """
    rounded = json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 9) + 0.0)
    return hashlib.sha256(json.dumps(rounded, sort_keys=True).encode()).hexdigest()
