"""Scripted policies for LIBERO, which act on the true state."""
