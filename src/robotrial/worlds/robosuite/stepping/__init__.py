"""Fast stepping: robosuite's physics and control law, without the work that it repeats in every physics step."""
