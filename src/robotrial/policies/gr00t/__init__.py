"""The client of GR00T's ZeroMQ servers. Only `link` imports the gr00t extra."""
