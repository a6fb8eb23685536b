"""Early exits: a post that is plainly no ADE leaves the network before its top."""

import numpy as np
import torch
from scipy.special import logsumexp
from torch import Tensor, nn

from ade_core.encoder.grid import Grid
from ade_core.manifest import ExitRule
from ade_core.metrics import Array

_WIDTH = 128
# Fewer ADEs than this cannot show that 99 in 100 would pass an exit.
_FEWEST_ADES = 100
_PASSING, _SPARE_ODDS = 0.998, 0.5


class Exit(nn.Module):
    """Estimates each window's final log-odds from its token states at a lower layer."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.tokens = nn.Sequential(nn.Linear(width, _WIDTH), nn.GELU())
        self.output = nn.Linear(2 * _WIDTH, 1)

    def forward(self, states: Tensor, lengths: list[int]) -> Tensor:
        grid = Grid(lengths, states.device)
        windows = grid.spread(self.tokens(states.float()))
        # The maximum keeps one clause from drowning in a long window.
        pooled = torch.cat([grid.mean(windows), windows.amax(1)], dim=1)
        odds: Tensor = self.output(pooled)[:, 0]
        return odds


def measured_rules(
    estimates: Array, odds: Array, deciding: Array, temperature: float
) -> list[ExitRule]:
    """From dev posts: each exit's estimates, in (posts, exits), and the ensemble's log-odds.

    A margin lets nearly all of the ensemble's ADEs pass. An exit sees less than the ensemble and so
    is less sure; its shift gives the other posts that leave the ensemble's mean probability.
    """
    shortfalls, ades = deciding[:, None] - estimates, odds >= deciding
    if ades.sum() < _FEWEST_ADES:
        return []
    rules, left = [], ~ades
    for own, shortfall in zip(estimates.T, shortfalls.T, strict=True):
        margin = _spared(np.quantile(shortfall[ades], _PASSING, method="higher"))
        leaving, shift = left & (shortfall > margin), 0.0
        if leaving.any():
            # This far down, a probability goes with the exponential of the scaled log-odds.
            wanted, found = (logsumexp(side[leaving] / temperature) for side in (odds, own))
            shift = round(min(float(wanted - found), 0) * temperature, 2)
        rules.append(ExitRule(margin=margin, shift=shift))
        left &= ~leaving
    return rules


def widened_rules(rules: list[ExitRule], shortfalls: Array) -> list[ExitRule]:
    """Rules that these ADEs all pass too: (posts, exits), how far under the deciding log-odds."""
    if not rules or not len(shortfalls):
        return rules
    return [
        ExitRule(margin=max(rule.margin, _spared(most)), shift=rule.shift)
        for rule, most in zip(rules, shortfalls.max(axis=0), strict=True)
    ]


def _spared(shortfall: float) -> float:
    return round(max(float(shortfall), 0) + _SPARE_ODDS, 2)
