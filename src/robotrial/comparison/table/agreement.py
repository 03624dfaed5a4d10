"""How well a simulation ranks policies, given their success rates in it and on a real robot."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
from scipy.stats import rankdata

from robotrial.comparison.table.model import Agreement

MOST_POLICIES_FOR_ALL_ORDERS = 8
"""With more policies, chance is estimated from a sample of their orders."""

_SAMPLED_ORDERS = 10_000
_DECIMALS = 12
"""Rates that differ only by the rounding errors of an average are tied."""
_TINY = 1e-9


def agreement(simulated: Sequence[float], real: Sequence[float]) -> Agreement:
    """Measure the agreement of two or more policies' simulated and real rates, which are given in the same order."""
    simulated_rates = np.round(simulated, _DECIMALS)
    real_rates = np.round(real, _DECIMALS)
    orders = _orders(len(real_rates))
    mmrv_by_order = _mmrv(simulated_rates[orders], real_rates)

    spearman = None
    spearman_p = None
    pearson = None
    if np.ptp(simulated_rates) and np.ptp(real_rates):
        spearman_by_order = _correlation(rankdata(simulated_rates)[orders], rankdata(real_rates))
        spearman = float(spearman_by_order[0])
        spearman_p = float(np.mean(spearman_by_order >= spearman - _TINY))
        pearson = float(_correlation(simulated_rates, real_rates))

    return Agreement(
        n_policies=len(real_rates),
        mmrv=float(mmrv_by_order[0]),
        mmrv_by_chance=float(mmrv_by_order.mean()),
        spearman=spearman,
        spearman_p=spearman_p,
        pearson=pearson,
    )


def _orders(n_policies: int) -> np.ndarray:
    """Orders of the policies, one in each row. The first is the order as it is."""
    if n_policies <= MOST_POLICIES_FOR_ALL_ORDERS:
        return np.array(list(permutations(range(n_policies))))
    orders = np.tile(np.arange(n_policies), (_SAMPLED_ORDERS, 1))
    orders[1:] = np.random.default_rng(0).permuted(orders[1:], axis=1)
    return orders


def _mmrv(simulated: np.ndarray, real: np.ndarray) -> np.ndarray:
    """The mean maximum rank violation (Li et al., 2024) of each row of simulated rates.

    A policy's violation is its largest real gap to a policy that it beats in only one of simulation and reality. So
    a pair that the simulation alone ties counts against its really better policy only.
    """
    total = np.zeros(len(simulated))
    for policy, real_rate in enumerate(real):
        wins_in_simulation = simulated[:, [policy]] > simulated
        wins_in_reality = real_rate > real
        gaps = np.abs(real - real_rate)
        violations = np.where(wins_in_simulation == wins_in_reality, 0.0, gaps)
        total += violations.max(axis=1)
    return total / len(real)


def _correlation(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Pearson's correlation of each row with the values."""
    centred_rows = rows - rows.mean(axis=-1, keepdims=True)
    centred_values = values - values.mean()
    lengths = np.linalg.norm(centred_rows, axis=-1) * np.linalg.norm(centred_values)
    return np.clip(centred_rows @ centred_values / lengths, -1, 1)
