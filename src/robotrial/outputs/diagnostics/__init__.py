"""The plots of `--save-diagnostic-plots`."""
