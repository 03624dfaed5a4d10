"""The oracle: a planner over the goal and the true state, and skills that move the robot through physics."""
