"""Where a run keeps the figures of `--save-diagnostic-plots`."""

import re
from collections import defaultdict
from pathlib import Path

FOLDER = "diagnostics"
"""The figures' folder, inside the run folder."""

_INPUT_PLOT = re.compile(r"(episode_\d+_seed_\d+)_(?:(state)|depth_(.+?)(?:_camera)?)\.png")


def input_plots_by_trial(run_folder: Path) -> dict[str, dict[str, str]]:
    """The `policy_input_` keys of the records, by the stem of their trial's files. Paths start at the run folder."""
    keys: dict[str, dict[str, str]] = defaultdict(dict)
    for path in sorted((run_folder / FOLDER).glob("*.png")):
        match = _INPUT_PLOT.fullmatch(path.name)
        if match:
            stem, state, camera = match.groups()
            keys[stem][f"policy_input_{state or camera}"] = f"{FOLDER}/{path.name}"
    return keys
