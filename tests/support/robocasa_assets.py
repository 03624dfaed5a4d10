"""Placeholder assets for RoboCasa: flat colours, boxes for objects, and kitchens of one counter and one cabinet.

Nothing here resembles RoboCasa's real assets, and no score on them says anything about a model.

    python -m support.robocasa_assets FOLDER     in RoboCasa's environment; prints the value for ROBOCASA_ASSETS_PATH
"""

import re
import runpy
import shutil
import sys
import zlib
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

LAYOUT = """
room:
  walls: [{{name: wall, type: wall, size: [2, 1.5, 0.02], pos: [1.5, 0, 1.5]}}]
  floor: [{{name: floor, type: floor, size: [2, 1.5, 0.02], pos: [1.5, -1.5, 0]}}]
placeholder:
  bottom_row: [{{name: counter, type: counter, size: [2.5, 0.65, 0.92], pos: [1.5, -0.325, 0.46]}}]
  top_row: [{{name: cabinet, type: hinge_cabinet, size: [1, 0.4, 0.92], pos: [{x}, -0.2, 1.85]}}]
"""
STYLE = "{{cabinet: [{colour}, slab], counter: gray_base_marble_top, floor: concrete_tiles, wall: red_bricks}}"
OBJECT = """<mujoco model="placeholder"><asset/><worldbody><body><body name="object">
  <geom name="solid" type="box" size="{size}" group="0"/>
  <geom name="look" type="box" size="{size}" group="1" contype="0" conaffinity="0" rgba="{rgb} 1"/>
  <geom name="reg_bbox" type="box" pos="0 0 0" size="{size}" group="1" contype="0" conaffinity="0" rgba="0 0 0 0"/>
</body></body></worldbody></mujoco>"""


def write_assets(folder):
    """Write the assets under a folder, and return the value for ROBOCASA_ASSETS_PATH."""
    package = Path(find_spec("robocasa").origin).parent
    root = Path(folder).absolute() / "placeholders/robocasa/models/assets"  # RoboCasa looks for the last three names.
    shutil.copytree(package / "models/assets", root, dirs_exist_ok=True)
    _write_textures(root, package)
    _write_kitchens(root)
    _write_objects(root, package)
    return root


def _write_textures(root, package):
    """Write an image of one colour for each texture that RoboCasa's files name."""
    sources = [*root.rglob("*.yaml"), *root.rglob("*.xml"), *(package / "models").rglob("*.py")]
    for source in sources:
        for name in set(re.findall(r"textures/[\w/.-]+\.png", source.read_text())):
            colour = tuple(_random(name).integers(90, 220, 3).tolist())
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (8, 8), colour).save(root / name)


def _write_kitchens(root):
    """Replace the first two layouts and styles."""
    for number, x, colour in [(1, 1.5, "white"), (2, 1.2, "light_blue")]:
        (root / f"scenes/kitchen_layouts/test/layout00{number}.yaml").write_text(LAYOUT.format(x=x))
        (root / f"scenes/kitchen_styles/test/style00{number}.yaml").write_text(STYLE.format(colour=colour))


def _write_objects(root, package):
    """Write two boxes for each category of objects, in each registry that has the category."""
    categories = runpy.run_path(package / "models/objects/kitchen_objects.py")["OBJ_CATEGORIES"]
    for name, category in categories.items():
        for registry in {"objaverse", "lightwheel"} & category.keys():
            entry = category[registry]
            model_folders = entry.get("model_folders", [f"{registry}/{name}"])
            for instance in ("placeholder_0", "placeholder_1"):
                folder = root / "objects" / model_folders[0] / instance
                if entry.get("is_auxiliary_obj"):
                    folder /= name
                _write_object(folder / "model.xml", _random(name + instance), entry.get("scale", 1))


def _random(name):
    """Return a generator that is seeded by a name."""
    return np.random.default_rng(zlib.crc32(name.encode()))


def _write_object(path, random, scale):
    size = random.uniform([0.016, 0.016, 0.025], [0.022, 0.022, 0.04]) / scale
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(OBJECT.format(size=" ".join(map(str, size)), rgb=" ".join(map(str, random.random(3)))))


if __name__ == "__main__":
    print(write_assets(sys.argv[1]))
