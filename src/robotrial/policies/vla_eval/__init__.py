"""The client of the model servers of vla-eval, Ai2's evaluation harness."""
