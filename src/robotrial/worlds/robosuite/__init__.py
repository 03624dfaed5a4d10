"""RoboCasa, LIBERO and plain robosuite tasks.

`world`, `simulation`, `cameras`, `snapshot` and `masses` import MuJoCo. The other modules import no simulator, so they
also work where none is installed.
"""
