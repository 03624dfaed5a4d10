"""The axis that makes a policy's actions arrive late, by a whole number of control steps."""

from collections import deque
from typing import NamedTuple

import numpy as np

from robotrial.core.variation import Change
from robotrial.variations.axes import ActionAxis, ActionContext


class _Plan(NamedTuple):
    """A chunk with its tail."""

    asked_at: int
    arrives_at: int
    actions: np.ndarray


class Delay(ActionAxis):
    """Each chunk but the first arrives this many steps after it was asked for.

    A step plays the action that the newest chunk which has arrived meant for it. If that chunk and its tail end
    earlier, its last action is held. That also suits relative actions: a late chunk loses as many at its start as are
    repeated at its end, so the robot keeps its pace, where holding still would slow it down.
    """

    name = "delay"
    unit = "steps"
    levels = (1, 2, 4, 8)
    max_level = 1000
    is_whole = True
    reads_tail = True

    def vary_actions(self, actions: np.ndarray, context: ActionContext, change: Change) -> np.ndarray:
        """Send this chunk on its way, and play its steps from the chunks that have arrived."""
        plans: deque[_Plan] = change.memory.setdefault("plans", deque())
        arrives_at = context.step + change.level if plans else context.step
        plans.append(_Plan(context.step, arrives_at, np.concatenate([actions, context.tail])))
        while len(plans) > 1 and plans[1].arrives_at <= context.step:
            plans.popleft()

        played = np.empty_like(actions)
        end = context.step + len(actions)
        for plan in plans:
            if plan.arrives_at >= end:
                break
            start = max(plan.arrives_at, context.step)
            rows = np.arange(start - plan.asked_at, end - plan.asked_at)
            played[start - context.step :] = plan.actions.take(rows, axis=0, mode="clip")
        return played
