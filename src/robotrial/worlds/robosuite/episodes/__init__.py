"""RoboCasa and robosuite episodes: sampled ones, and the saved ones of replay sets. They need no simulator."""
