"""The robot and the cubes in MuJoCo: the model, the controllers and the two physics engines."""
