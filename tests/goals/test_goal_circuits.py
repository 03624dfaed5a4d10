"""The batched circuits against a recursive evaluator that shares no code with them."""

from itertools import product

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from robotrial.goals.batch import GoalBatch
from robotrial.goals.goal import load_goal

BLOCKS = ("block_red", "block_red2", "block_a", "block_7")
TYPES = {
    "block": BLOCKS,
    "block_red": BLOCKS[:2],
    "block_blue": (),
    "(either block_letter block_digit)": BLOCKS[2:],
}
BINARY = ("on", "on_left", "on_right", "on_front", "on_back", "next_to", "pick_obstructs")
NAMES = (*BINARY, "on_table", "clear", "ori_of")
ANCHOR = ("clear", "block_a")
"""It keeps a goal from holding in every state, which is refused."""


def draw_formula(rng, depth, variables=()):
    def term():
        return rng.choice(variables if variables and rng.random() < 0.7 else BLOCKS)

    kind = rng.choice(("atom", "and", "or", "not", "imply", "exists", "forall")) if depth else "atom"
    if kind == "atom":
        name = rng.choice((*NAMES, "=", "="))
        others = {"clear": (), "on_table": ("workspace_table",), "ori_of": (f"o{rng.randint(1, 4)}",)}
        return (name, term(), *others.get(name, (term(),)))
    if kind in ("exists", "forall"):
        declared = {name: rng.choice(list(TYPES)) for name in rng.sample(("?x", "?y", "?z"), rng.randint(1, 2))}
        return (kind, declared, draw_formula(rng, depth - 1, (*variables, *declared)))
    count = {"not": 1, "imply": 2}.get(kind, rng.randint(0, 3))
    return (kind, *(draw_formula(rng, depth - 1, variables) for _ in range(count)))


def text(formula):
    if isinstance(formula, dict):
        return f"({' '.join(f'{name} - {kind}' for name, kind in formula.items())})"
    return formula if isinstance(formula, str) else f"({' '.join(map(text, formula))})"


def naive(formula, facts, bound):
    head, *rest = formula
    if head in ("exists", "forall"):
        bindings = (dict(zip(rest[0], values, strict=True)) for values in product(*map(TYPES.get, rest[0].values())))
        return (any if head == "exists" else all)(naive(rest[1], facts, bound | new) for new in bindings)
    if head in ("and", "or", "not", "imply"):
        values = [naive(part, facts, bound) for part in rest]
        if head == "imply":
            return values[1] or not values[0]
        return {"and": all(values), "or": any(values), "not": not any(values)}[head]
    first, *others = (bound.get(name, name) for name in rest)
    if head == "=":
        return first == others[0]
    if head in BINARY:
        return first != others[0] and facts[NAMES.index(head), BLOCKS.index(first), BLOCKS.index(others[0])]
    return facts[NAMES.index(head), BLOCKS.index(first), int(others[0][1:]) - 1 if head == "ori_of" else -1]


@st.composite
def batches(draw):
    rng = draw(st.randoms(use_true_random=True))
    goals = [[draw_formula(rng, rng.randint(0, 4)) for _ in range(rng.randint(1, 3))] for _ in range(5)]
    goals.insert(rng.randint(0, 5), None)
    return goals


@settings(max_examples=80)
@given(batches(), st.integers(0, 1000))
@example([[("or",)], None, [("=", "block_a", "block_7")]], 0)
def test_a_batch_of_different_goals_agrees_with_recursion(formulas, seed):
    blocks = tuple((name, ()) for name in BLOCKS)
    # An `or` of one part keeps a nested `and` from being split into conjuncts.
    formulas = [parts and [("or", part) for part in (*parts, ANCHOR)] for parts in formulas]
    goals = [parts and load_goal(text(("and", *parts)), blocks) for parts in formulas]
    batch = GoalBatch(goals)
    rng = np.random.default_rng(seed)
    for share in (0.2, 0.5, 0.8):
        facts = rng.random((len(goals), len(NAMES), 4, 4)) < share
        values = batch.evaluate(lambda name, slot, a, b, facts=facts: facts[slot, NAMES.index(name), a, b])
        for slot, (parts, goal) in enumerate(zip(formulas, goals, strict=True)):
            kept = goal.texts if goal else ()
            found = dict(zip(kept, values[slot], strict=False))
            assert np.isnan(values[slot, len(kept) :]).all()
            for part in parts or ():  # A conjunct may only be dropped if it is true.
                assert found.get(text(part), 1) == naive(part, facts[slot], {}), text(part)
