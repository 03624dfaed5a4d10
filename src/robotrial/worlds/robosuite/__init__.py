"""RoboCasa, LIBERO and plain robosuite tasks. Only `task` may be imported where they are not installed."""
