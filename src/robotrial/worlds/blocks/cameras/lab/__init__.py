"""The preset `lab`: a furnished room with shadows, and shells for the robot. All of it is computed, from no file."""
