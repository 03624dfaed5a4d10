"""Measures what the scene axes do, in an environment that has robosuite.

    python -m support.varied_scenes MEASURES TASKS [OPTIONS]

It prints the result of each of these functions for each task, as JSON. OPTIONS has further options of a run.
"""

import hashlib
import json
import sys
from contextlib import closing
from copy import copy

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from robotrial import RunConfig
from robotrial.core.variation import InvalidSceneError
from robotrial.core.world import Sensors, WorldOptions
from robotrial.variations.drawing import draw_variation
from robotrial.variations.settings import read_settings
from robotrial.worlds.registry import open_task
from support.fast_stepping import wander

CAMERAS = {"camera": 0.05, "camera_turn": 5, "fov": 8}
VISUAL = CAMERAS | {"light": 1, "light_direction": 30, "light_color": 0.5, "color": 0.5, "texture": 3}
PHYSICAL = {"robot_start": 0.2, "object_place": 0.02, "mass": 0.3, "friction": 0.6, "shove": 0.3}
LEVELS = VISUAL | PHYSICAL
STEPS = 6
"""The time limit of these trials. Their shove comes half way."""
_SIZE = (48, 48)
_SEEN = Sensors(cameras=True, state=True, image_size=_SIZE)


def variation_of(task, vary, number=0):
    source = task.source()
    episode = source.load(source.indices[number] if source.indices else number)
    return draw_variation(read_settings(vary, task), episode, task)


def simulate(task, vary, number=0):
    from robotrial.worlds.robosuite.simulation import Simulation

    return closing(Simulation(variation_of(task, vary, number).scene, False, task.config.stepping == "fast"))


def axes(task):
    """The plain trial and one for each axis: each alone in a slot, and then all side by side in reverse order."""
    texts = {"plain": ""} | {name: f"{name}={level}" for name, level in LEVELS.items()}
    with closing(task.make_world(WorldOptions(len(texts)))) as world, simulate(task, ""):  # That keeps the renderer.
        alone = {}
        for name, text in texts.items():
            variation = variation_of(task, text)
            (played,) = _play(world, [variation])
            alone[name] = played | {"drawn": variation.to_record().get(name), **_as_drawn(world)}
        together = _play(world, [variation_of(task, text) for text in reversed(texts.values())])
    return {"alone": alone, "together": dict(zip(reversed(texts), together, strict=True))}


def _play(world, variations):
    """Play trials in the first slots. The last images are drawn ahead if there are several."""
    slots = np.arange(len(variations))
    assert not world.reset(slots, [variation.scene for variation in variations])
    first = world.observe(slots, Sensors(cameras=False, state=True))
    states = [world.record()[slots]]
    space = world.action_space
    for step, action in enumerate(wander(space.low, space.high, STEPS), 1):
        assert not world.step(slots, np.tile(action, (len(slots), 1)))
        states.append(world.record()[slots])
        if step == STEPS or (step == STEPS // 2 and len(slots) > 1):
            last = world.observe(slots, _SEEN)

    trials = []
    for slot in slots.tolist():
        model = world.envs[slot].sim.model._model
        objects = model.jnt_type == mujoco.mjtJoint.mjJNT_FREE
        places = states[0][slot, 1 + model.jnt_qposadr[objects, None] + np.arange(3)]
        trial = {
            "states": [_hash(rows[slot]) for rows in states],
            "images": {name: _hash(camera["rgb"][slot]) for name, camera in last["images"].items()},
            "prompt": last["prompt"][slot],
            "joints": np.arctan2(first["agent"]["joint_pos_sin"], first["agent"]["joint_pos_cos"])[slot].tolist(),
            "places": places.tolist(),
            "masses": model.body_mass[model.jnt_bodyid[objects]].tolist(),
            "shove_step": world.report(slot).get("shove_step"),
        }
        trials.append(trial)
    return trials


def _as_drawn(world):
    """The cameras and lights that OpenGL is given for the trial in the first slot."""
    simulation = world._trials[0].simulation
    facts = {}
    for key, name in (("wrist", simulation.family.cameras[-1]), ("scene", simulation.family.cameras[0])):
        simulation.cameras.render(name, *_SIZE)
        scene = simulation.env.sim.renderer._scene
        left, right = scene.camera
        frame = np.array([np.cross(left.forward, left.up), left.up, -left.forward]).T
        facts[key] = {
            "position": ((left.pos + right.pos) / 2).tolist(),
            "quaternion": Rotation.from_matrix(frame).as_quat().tolist(),
            "fov": float(2 * np.degrees(np.arctan(left.frustum_top / left.frustum_near))),
        }
    lights = scene.lights[: scene.nlight]
    facts["light_colors"] = [light.diffuse.tolist() for light in lights]
    facts["light_directions"] = [light.dir.tolist() for light in lights]
    return facts


def physics(task):
    """What the axes of physics do to an arm that holds still, to the model's constants and to a sliding object."""
    facts = {}
    with simulate(task, "robot_start=0.4") as simulation:
        start = simulation.observe()["robot0_joint_pos"].copy()
        _hold(simulation, 10)
        facts["arm_drift"] = np.linalg.norm(simulation.observe()["robot0_joint_pos"] - start)

    with simulate(task, "mass=0.5") as simulation:
        model = simulation.env.sim.model._model
        derived = copy(model)
        mujoco.mj_setConst(derived, mujoco.MjData(derived))
        names = ("body_subtreemass", "body_invweight0", "dof_invweight0", "dof_M0")
        facts["stale"] = [name for name in names if not np.allclose(getattr(model, name), getattr(derived, name))]

    for name, vary in (("plain", ""), ("slippery", "friction=0.75")):
        with simulate(task, vary) as simulation:
            facts[name] = _slide(simulation)
    return facts


def _slide(simulation):
    """How far the first loose object slides from 0.2 m/s, and the contacts' shares of friction with the hand down."""
    model = simulation.env.sim.model._model
    data = simulation.env.sim.data._data
    joint = model.jnt_type.tolist().index(mujoco.mjtJoint.mjJNT_FREE)
    body = model.jnt_bodyid[joint]
    _hold(simulation, 10)
    start = data.xpos[body].copy()
    data.qvel[model.jnt_dofadr[joint] + 1] = -0.2
    _hold(simulation, 10)
    distance = np.linalg.norm(data.xpos[body] - start)

    _hold(simulation, 50, down=1)
    pairs = data.contact.geom
    shares = (data.contact.friction[:, 0] / model.geom_friction[pairs, 0].max(axis=1)).round(9)
    is_of_object = np.isin(model.geom_bodyid[pairs], model.jnt_bodyid[model.jnt_type == 0]).any(axis=1)
    return {
        "distance": distance,
        "object_shares": np.unique(shares[is_of_object]).tolist(),
        "other_shares": np.unique(shares[~is_of_object]).tolist(),
    }


def _hold(simulation, steps, down=0):
    action = np.zeros(simulation.env.action_dim)
    action[2] = -down
    for _ in range(steps):
        assert simulation.step(action) is None


def places(task):
    """The places of a LIBERO task's objects in its first starts, plain and moved by 0.1 m, after half a second."""
    starts = []
    for number in range(4):
        start = {}
        try:
            for name, vary in (("plain", ""), ("moved", "object_place=0.1")):
                with simulate(task, vary, number) as simulation:
                    _hold(simulation, 10)
                    observation = simulation.observe()
                    start[name] = {thing: observation[f"{thing}_pos"].tolist() for thing in simulation.env.objects_dict}
        except InvalidSceneError as error:
            start["left_out"] = str(error)
        starts.append(start)
    return starts


def pictures(task):
    """The first images of a trial under all axes: as the policy gets them, and as they are drawn again later."""
    vary = ",".join(f"{name}={level}" for name, level in LEVELS.items())
    slots = np.array([0])
    facts = {}
    with closing(task.make_world(WorldOptions(1))) as world:
        assert not world.reset(slots, [variation_of(task, vary).scene])
        seen = {name: camera["rgb"][0] for name, camera in world.observe(slots, _SEEN)["images"].items()}
        states = world.record()
        for name, text in (("varied", vary), ("plain", "")):
            (filmed,) = task.film(variation_of(task, text).scene, states, dict.fromkeys(seen, _SIZE))
            (frame,) = task.draw(variation_of(task, text).scene, states)
            facts[name] = [_gap(filmed[camera], image) for camera, image in seen.items()]
            facts[name].append(_gap(frame[:, _SIZE[0] :], seen["robot0_eye_in_hand"]))
    return facts


def _gap(first, second):
    return np.abs(first.astype(int) - second).mean()


def _hash(values):
    return hashlib.sha256(np.ascontiguousarray(values).tobytes()).hexdigest()


def main(measures, tasks, options="{}"):
    options = {"episode_length_s": STEPS / 20, "video_height": _SIZE[1]} | json.loads(options)
    facts = {}
    for name in tasks.split(","):
        task = open_task(RunConfig(task=name, **options))
        facts[name] = {measure: globals()[measure](task) for measure in measures.split(",")}
    print(json.dumps(facts))


if __name__ == "__main__":
    main(*sys.argv[1:])
