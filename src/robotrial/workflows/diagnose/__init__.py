"""Which level of a policy is to blame: the same trials, with each level replaced by its oracle."""
