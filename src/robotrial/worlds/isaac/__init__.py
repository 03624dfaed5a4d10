"""Isaac Lab tasks: many environments in one scene."""
