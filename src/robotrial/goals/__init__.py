"""PDDL goals: parsing, batched evaluation and partial progress."""
