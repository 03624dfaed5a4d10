"""Isaac Lab tasks, whose many environments share one simulated scene. Only `scene` imports Isaac Lab at its top."""
