"""robotrial's pictures beside those of MuJoCo's plain renderer, in an environment that has robosuite.

    python -m support.stock_pictures TASKS STATES SIDE

It prints JSON, with the unequal pixels of each of the comma-separated tasks.
"""

import json
import sys
from contextlib import closing

import mujoco
import numpy as np

from robotrial.worlds.robosuite.simulation import Simulation
from support.fast_stepping import episode_of

_WIDE = 700


class PlainCameras:
    """Draws a model of its own, which has its textures."""

    def __init__(self, env):
        self._env = env
        self._model = mujoco.MjModel.from_xml_string(env.model.get_xml())
        self._model.vis.global_.offwidth = _WIDE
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
    """Bend the arm, and throw the loose objects into the air."""
    model = simulation.env.sim.model._model
    state = start.copy()
    qpos = state[1 : 1 + model.nq]
    qpos[:7] += random.uniform(-0.5, 0.5, 7)
    for address in model.jnt_qposadr[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]:
        qpos[address : address + 3] += random.uniform([-0.2, -0.2, 0], [0.2, 0.2, 0.3])
        qpos[address + 3 : address + 7] = random.normal(size=4)
    simulation.family.pose(simulation.env, state)


def unequal_pixels(task, states, side):
    """Their number in each picture of a task. Every other state is drawn wider than the renderer's first buffer."""
    random = np.random.default_rng(0)
    counts = []
    with closing(Simulation(episode_of(task), False, is_fast=True)) as simulation:
        start = simulation.state()
        simulation.cameras.render("agentview", side, side)  # It makes the OpenGL context.
        with closing(PlainCameras(simulation.env)) as plain:
            for number in range(states):
                size = (_WIDE if number % 2 else side, side)
                for name in simulation.family.cameras:
                    differs = simulation.cameras.render(name, *size) != plain.render(name, *size)
                    counts.append(int(differs.any(axis=2).sum()))
                scatter(simulation, start, random)
    return counts


def main(tasks, states, side):
    print(json.dumps({task: unequal_pixels(task, int(states), int(side)) for task in tasks.split(",")}))


if __name__ == "__main__":
    main(*sys.argv[1:])
