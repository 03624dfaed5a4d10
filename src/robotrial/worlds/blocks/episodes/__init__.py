"""Episodes of the blocks world: from a dataset in ToyBlocks' layout, or sampled for a PDDL problem."""
