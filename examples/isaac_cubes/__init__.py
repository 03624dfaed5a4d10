"""An Isaac Lab task in which a gripper stacks three cubes. Importing this registers it, and imports no simulator."""

import gymnasium

gymnasium.register(
    id="StackCubes-v0",
    entry_point=f"{__name__}.env:StackCubesEnv",
    kwargs={"env_cfg_entry_point": f"{__name__}.config:StackCubesCfg"},
    disable_env_checker=True,
)
