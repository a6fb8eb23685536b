"""Early exits: a window that is plainly no ADE leaves the network before its top."""

import numpy as np

from ade_core.metrics import Array
from ade_core.settings import Checked


class Exit(Checked):
    """A linear estimate of a window's final log-odds, from its mean state after `layer` layers."""

    layer: int
    weights: list[float]
    bias: float
    floor: float  # a window whose estimate is under this leaves

    def estimate(self, pooled: Array) -> Array:
        # Summed row by row, so that an estimate does not depend on the rows beside it.
        return np.asarray((pooled * np.array(self.weights)).sum(axis=1) + self.bias)


class Exits(Checked):
    deciding: float = 0  # the log-odds at which the verdict turned when the floors were set
    exits: list[Exit] = []  # noqa: RUF012 - pydantic copies it

    def lowering(self, deciding: Array) -> Array:
        """A lower threshold lowers the floors with it. A higher one is no reason to raise them."""
        return np.asarray(np.minimum(deciding - self.deciding, 0))
