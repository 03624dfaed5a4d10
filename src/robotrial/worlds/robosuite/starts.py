"""The factors of a start in robosuite, RoboCasa and LIBERO, read from the scene as a trial would build it."""

import math
from contextlib import closing
from typing import Any

import numpy as np

from robotrial.core.factors import Factor, Values, group_factors, place_factors
from robotrial.helpers.errors import InputError
from robotrial.worlds.robosuite.axes.built_scene import BuiltScene
from robotrial.worlds.robosuite.families import SceneError
from robotrial.worlds.robosuite.options import RobosuiteOptions
from robotrial.worlds.robosuite.simulation import Simulation

_BASES = ("mobilebase0_base", "robot0_base")
"""The body that is the first robot's base. A mobile robot has both, and leaves the second behind."""
_DIGITS_M = 4
"""Objects that start in one place still settle differently by micrometres, which is no factor."""
_TARGET = Factor("target", "the target is")
_YAW = Factor("target_yaw", "the target is turned", "degrees", "to the left", "to the right")
_NEIGHBOUR = Factor("target_neighbour", "the target is", "m", "from the nearest other object")


def describe_start(episode: Any, config: RobosuiteOptions) -> Values:
    """The kitchen if it is one, and where the goal's loose objects are. The target is the first that it moves.

    Raises:
        InvalidSceneError: If the episode's changes make its scene no fair test.
        InputError: If it cannot start.
    """
    try:
        simulation = Simulation(episode, config.repair_masses, config.stepping == "fast")
    except SceneError as error:
        raise InputError(f"Episode {episode.index} cannot start: {error}") from error

    with closing(simulation):
        groups = simulation.family.describe(simulation.meta).get("groups", {})
        return {**group_factors(groups), **_of_objects(BuiltScene(simulation.env, simulation.family, episode))}


def _of_objects(scene: BuiltScene) -> Values:
    model = scene.model
    data = scene.data
    base = next(model.body(name).id for name in _BASES if name in scene.env.sim.model.body_names)
    base_axes = data.xmat[base].reshape(3, 3)
    places = ((data.xpos - data.xpos[base]) @ base_axes)[:, :2].round(_DIGITS_M)

    roles = scene.roles
    named = model.body_rootid[[*roles.targets, *roles.bodies, *model.site_bodyid[roles.sites]]].tolist()
    loose = [body for body in dict.fromkeys(named) if body in scene.objects]
    if not loose:
        return {}

    target, *others = loose
    ahead, left, _ = data.xmat[target].reshape(3, 3)[:, 0] @ base_axes
    yaw = round(math.degrees(math.atan2(left, ahead)), 1)
    values: dict[Factor, float | str] = {_TARGET: scene.name_of(target), _YAW: yaw}
    values |= place_factors("target", "the target", *places[target])

    distances = np.linalg.norm(places - places[target], axis=1)
    neighbours = [body for body in scene.objects if body != target]
    if neighbours:
        values[_NEIGHBOUR] = distances[neighbours].min()
    for body in others:
        name = scene.name_of(body)
        values |= place_factors(name, name, *places[body])
        values[Factor(f"target_to_{name}", "the target is", "m", f"from {name}")] = distances[body]
    return values
