"""The statistics of `robotrial stress`: what each level of an axis loses, and where a policy breaks."""
