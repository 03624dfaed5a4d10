"""Scripted policies for the Gymnasium benchmarks, and the loops of those benchmarks without robotrial."""
