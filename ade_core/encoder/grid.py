"""Working on all packed windows at once, as a GPU spends longer starting a step than doing it."""

from collections.abc import Sequence

import torch
from torch import Tensor


class Grid:
    """Lays rows that are packed end to end out as (runs, longest run).

    A shorter run is filled up with copies of its last row, which leave its maximum as it is.
    """

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        real = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
        self.real = real.to(device)
        self._rows = (real.flatten().cumsum(0) - 1).to(device)
        self._cells = real.flatten().nonzero()[:, 0].to(device)

    def spread(self, packed: Tensor) -> Tensor:
        return packed.index_select(0, self._rows).view(*self.real.shape, *packed.shape[1:])

    def pack(self, spread: Tensor) -> Tensor:
        return spread.flatten(0, 1).index_select(0, self._cells)

    def mean(self, spread: Tensor) -> Tensor:
        real = self.real[..., None]
        return (spread * real).sum(1) / real.sum(1)

    def highest(self, packed: Tensor) -> Tensor:
        """The row of each run's highest value."""
        places = self.spread(packed).argmax(1, keepdim=True)
        return self._rows.view_as(self.real).gather(1, places)[:, 0]
