"""Axes of one's own, for `--vary examples.axes.own:Vignette=0.5`."""
