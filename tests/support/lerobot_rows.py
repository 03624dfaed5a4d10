"""Run in an environment with any lerobot as `ROOT...`. It saves all that lerobot reads from each as ROOT.npz."""

import sys

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset, LeRobotDatasetMetadata

HORIZON = 3


def read(root):
    """Return each key's values in all rows, and the statistics. Actions come in chunks, as openpi asks for them."""
    fps = LeRobotDatasetMetadata("local/ours", root=root).fps
    chunks = {"action": [step / fps for step in range(HORIZON)]}
    dataset = LeRobotDataset("local/ours", root=root, delta_timestamps=chunks, video_backend="torchcodec")
    rows = [dataset[index] for index in range(len(dataset))]

    arrays = {key: np.stack([np.asarray(row[key]) for row in rows]) for key in rows[0]}
    for key, figures in dataset.meta.stats.items():
        for figure in ("min", "max", "mean", "std"):
            arrays[f"stats/{key}/{figure}"] = figures[figure]
    return arrays


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        np.savez(f"{folder}.npz", **read(folder))
