"""What the preset lab costs, and what each axis of light, colour and texture adds under either preset.

python benchmarks/looks.py [--presets sim2real lab] [--envs N] [--repeats N] [--chunk N] [--side N]

A cycle is one observation of both cameras and a chunk of control steps. It has no policy, wire or store, which would
add the same time to every row. The settings take turns, and each one's quickest cycle counts.
"""

import argparse
import time

import numpy as np

from robotrial.core.world import Sensors, WorldOptions
from robotrial.runner.config import RunConfig
from robotrial.variations.drawing import draw_variation
from robotrial.variations.settings import read_settings
from robotrial.worlds.blocks import workcell
from robotrial.worlds.blocks.device import best_device
from robotrial.worlds.blocks.task import BlocksTask

SETTINGS = ("light=1", "light_direction=30", "light_color=0.5", "color=0.5", "texture=1", "texture=3")
PLAIN = "light=0"


def measure(preset: str, arguments: argparse.Namespace) -> dict[str, np.ndarray]:
    """Return for each setting the seconds that one environment takes for an observation, and for a whole cycle."""
    task = BlocksTask(RunConfig(problem="stack3", scene_preset=preset))
    source = task.source()
    slots = np.arange(arguments.envs)
    episodes = [source.load(slot) for slot in slots.tolist()]
    world = task.make_world(WorldOptions(arguments.envs))
    sensors = Sensors(image_size=(arguments.side, arguments.side) if arguments.side else None)
    clock = time.perf_counter if best_device().is_cuda else time.process_time

    seconds: dict[str, list[tuple[float, float]]] = {setting: [] for setting in (PLAIN, *SETTINGS)}
    for _ in range(1 + arguments.repeats):  # The first round loads the kernels.
        for setting, measured in seconds.items():
            vary = read_settings(setting, task)
            scenes = [draw_variation(vary, episode, task).scene for episode in episodes] if vary else episodes
            world.reset(slots, scenes)

            start = clock()
            world.observe(slots, sensors)
            observed = clock()
            for _ in range(arguments.chunk):
                world.step(slots, world.hold(slots))
            measured.append((observed - start, clock() - start))
    return {setting: np.min(measured[1:], axis=0) / arguments.envs for setting, measured in seconds.items()}


def main() -> None:
    """Print a row for each preset and setting."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--presets", nargs="+", choices=workcell.PRESETS, default=workcell.PRESETS)
    parser.add_argument("--envs", type=int, default=32 if best_device().is_cuda else 2)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--chunk", type=int, default=25, help="control steps for each observation")
    parser.add_argument("--side", type=int, default=224, help="of the images; 0 leaves them at 640 x 360")
    arguments = parser.parse_args()

    print("Preset    Setting              Observation, ms  Over plain  Cycle, ms  Over plain")
    for preset in arguments.presets:
        seconds = measure(preset, arguments)
        for setting, both in seconds.items():
            name = "plain" if setting == PLAIN else setting
            observation_ms, cycle_ms = 1000 * both
            observation_excess, cycle_excess = both / seconds[PLAIN] - 1
            figures = f"{observation_ms:>15.2f}{observation_excess:>+12.0%}{cycle_ms:>11.2f}{cycle_excess:>+12.0%}"
            print(f"{preset:<10}{name:<21}{figures}", flush=True)


if __name__ == "__main__":
    main()
