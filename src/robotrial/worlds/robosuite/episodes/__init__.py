"""Sets of saved RoboCasa and robosuite episodes. Reading them needs no simulator."""
