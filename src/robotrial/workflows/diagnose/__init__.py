"""Finding which level of a policy is to blame, by running the same trials with each level replaced by its oracle."""
