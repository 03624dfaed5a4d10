"""The axes of `--vary` that change a scene of LIBERO, robosuite or RoboCasa.

Such a scene exists only once its simulation is built. So an episode carries its changes, and the simulation applies
them to the unvaried start. Importing the axes themselves imports no simulator.
"""
