"""Rollouts of the blocks world as a dataset in ToyBlocks' layout, and their replay."""
