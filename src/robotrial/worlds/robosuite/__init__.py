"""RoboCasa, LIBERO and plain robosuite tasks.

`simulator`, `task` and `episodes` import no simulator, so episodes can be read where none is installed. `task` imports
the modules that need MuJoCo, such as `world` and `simulation`, inside its methods.
"""
