"""The registry of worlds, and one folder for each simulator."""
