"""Meta-World's scripted experts, evaluated as a Gymnasium task."""
