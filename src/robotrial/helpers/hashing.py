"""Content hashes that identify episodes and protocols."""

import hashlib
import json
from functools import lru_cache
from typing import Any

_DECIMALS = 9


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys.

    Floats are rounded first, as the last bits of a sampled scene differ between processors.
    """
    rounded = json.loads(json.dumps(value), parse_float=_rounded)
    canonical = json.dumps(rounded, sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()


@lru_cache(maxsize=1024)  # Most numbers of a scene, such as gains and cameras, are the same in all.
def _rounded(number: str) -> float:
    return round(float(number), _DECIMALS) + 0.0  # Adding zero turns -0.0 into 0.0.
