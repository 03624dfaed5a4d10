"""robotrial's pictures beside those of MuJoCo's plain renderer, in an environment that has robosuite.

    python -m support.stock_pictures TASKS STATES SIDE

For each of the comma-separated tasks it prints a line of JSON.
"""

import json
import sys
from contextlib import closing

import mujoco
import numpy as np

from robotrial.worlds.robosuite import renderer
from robotrial.worlds.robosuite.simulation import Simulation
from support.fast_stepping import episode_of


class PlainCameras:
    """Draws all geoms of a model that has its textures, in one pass."""

    def __init__(self, env):
        self._env = env
        self._model = mujoco.MjModel.from_xml_string(env.model.get_xml())
        self._scene = mujoco.MjvScene(self._model, maxgeom=10_000)
        self._context = mujoco.MjrContext(self._model, mujoco.mjtFontScale.mjFONTSCALE_150)
        self._options = mujoco.MjvOption()
        self._options.geomgroup[0] = 0

    def render(self, name, width, height):
        sim = self._env.sim
        self._model.site_rgba[:] = sim.model.site_rgba
        self._model.geom_rgba[:] = sim.model.geom_rgba
        camera = mujoco.MjvCamera()
        camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        camera.fixedcamid = self._model.camera(name).id
        mujoco.mjv_updateScene(
            self._model, sim.data._data, self._options, None, camera, mujoco.mjtCatBit.mjCAT_ALL, self._scene
        )

        image = np.empty((height, width, 3), dtype=np.uint8)
        viewport = mujoco.MjrRect(0, 0, width, height)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(image, None, viewport, self._context)
        return image[::-1]

    def close(self):
        self._context.free()


def scatter(simulation, start, random):
    """Bend the arm, and put the loose objects in the air around the mirror, where it shows them."""
    model = simulation.env.sim.model._model
    data = simulation.env.sim.data._data
    mirrors = np.flatnonzero((model.geom_matid >= 0) & (model.mat_reflectance[model.geom_matid] > 0))
    boxes = mirrors[model.geom_type[mirrors] == mujoco.mjtGeom.mjGEOM_BOX]

    state = start.copy()
    qpos = state[1 : 1 + model.nq]
    qpos[:7] += random.uniform(-0.5, 0.5, 7)
    for address in model.jnt_qposadr[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]:
        centre = data.geom_xpos[boxes[0]] if len(boxes) else qpos[address : address + 3]
        qpos[address : address + 3] = centre + random.uniform([-0.4, -0.4, 0], [0.4, 0.4, 0.3])
        qpos[address + 3 : address + 7] = random.normal(size=4)
    simulation.family.pose(simulation.env, state)


def compare(task, states, side):
    """The number of unequal pixels in each picture, and what its passes were."""
    random = np.random.default_rng(0)
    plans = []
    plan_passes = renderer.plan_passes
    renderer.plan_passes = lambda *arguments: plans.append(plan_passes(*arguments)) or plans[-1]

    unequal = []
    with closing(Simulation(episode_of(task), False, is_fast=True)) as simulation:
        start = simulation.state()
        simulation.cameras.render("agentview", side, side)  # It makes the OpenGL context.
        with closing(PlainCameras(simulation.env)) as plain:
            for number in range(states):
                size = (side + number % 2 * side // 2, side)
                for name in simulation.family.cameras:
                    differs = simulation.cameras.render(name, *size) != plain.render(name, *size)
                    unequal.append(int(differs.any(axis=2).sum()))
                scatter(simulation, start, random)

    renderer.plan_passes = plan_passes
    passes = [[(drawing.reflects, len(drawing.hidden)) for drawing in plan] for plan in plans[1:]]
    return {"unequal_pixels": unequal, "passes": passes}


def main(tasks, states, side):
    for task in tasks.split(","):
        print(json.dumps(compare(task, int(states), int(side))), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
