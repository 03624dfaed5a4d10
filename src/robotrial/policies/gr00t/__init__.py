"""The client of GR00T's ZeroMQ servers. Only `link` and `client` need the gr00t extra."""
