"""Early exits: a post that is plainly no ADE leaves the network before its top."""

import numpy as np
import torch
from torch import Tensor, nn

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
        windows = self.tokens(states.float()).split(lengths)
        # The maximum keeps one clause from drowning in a long window.
        pooled = torch.stack([torch.cat([window.mean(0), window.amax(0)]) for window in windows])
        odds: Tensor = self.output(pooled)[:, 0]
        return odds


def measured_margins(shortfalls: Array) -> list[float]:
    """How far under the deciding log-odds a post must be to leave at each exit.

    `shortfalls` says how far under them each exit put each of the posts that the whole ensemble
    calls ADEs, in (posts, exits). With too few of those there are no margins, and no post leaves.
    """
    if len(shortfalls) < _FEWEST_ADES:
        return []
    return _spared(np.quantile(shortfalls, _PASSING, axis=0, method="higher"))


def widened_margins(margins: list[float], shortfalls: Array) -> list[float]:
    """Margins that these ADEs all pass too."""
    if not margins or not len(shortfalls):
        return margins
    return [max(pair) for pair in zip(margins, _spared(shortfalls.max(axis=0)), strict=True)]


def _spared(shortfalls: Array) -> list[float]:
    return [round(max(float(shortfall), 0) + _SPARE_ODDS, 2) for shortfall in shortfalls]
