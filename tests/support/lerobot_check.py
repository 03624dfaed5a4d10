"""Run in lerobot's environment as `COPY ROOT...`. It reads each dataset, and writes the first one's rows anew."""

import json
import sys

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset

BOOKKEEPING = ("timestamp", "frame_index", "episode_index", "index", "task_index")


def look(dataset):
    """Read all of a dataset. Return its rows, and the facts that the test checks."""
    rows = [dataset[index] for index in range(len(dataset))]
    cameras = dataset.meta.video_keys
    return rows, {
        "episodes": dataset.num_episodes,
        "frames": len(rows),
        "task": rows[-1]["task"],
        "images": {key: list(rows[-1][key].shape) for key in cameras},
        "contrast": min(float(row[key].std()) for row in rows for key in cameras),
        "image_mean_shape": list(dataset.meta.stats[cameras[0]]["mean"].shape),
    }


def write(root, dataset, rows):
    """Write the rows as a new dataset without videos, with lerobot's own writer."""
    features = {}
    for key, feature in dataset.features.items():
        if feature["dtype"] != "video" and key not in BOOKKEEPING:
            features[key] = feature

    copy = LeRobotDataset.create("local/copy", dataset.fps, features=features, root=root, use_videos=False)
    for row in rows:
        frame = {key: _as_feature(row[key], feature) for key, feature in features.items()}
        copy.add_frame(frame | {"task": row["task"]})
        if row["is_last"]:
            copy.save_episode()
    copy.finalize()


def _as_feature(value, feature):
    if feature["dtype"] == "string":
        return value
    return np.asarray(value, feature["dtype"]).reshape(feature["shape"])


if __name__ == "__main__":
    datasets = [LeRobotDataset("local/ours", root=root, video_backend="pyav") for root in sys.argv[2:]]
    rows, found = zip(*map(look, datasets), strict=True)
    write(sys.argv[1], datasets[0], rows[0])
    print(json.dumps(found))
