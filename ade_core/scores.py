"""Labelled posts as the network scored them: all that calibration and evaluation need."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ade_core.metrics import Array


@dataclass(frozen=True)
class Scores:
    fold_odds: Array  # (posts, folds), uncalibrated log-odds
    labels: Array
    languages: Array
    # The language, or `de_cadec` and the like, which the shared task reports apart.
    subsets: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(
            self.fold_odds[rows], self.labels[rows], self.languages[rows], self.subsets[rows]
        )

    @property
    def odds(self) -> Array:
        """The ensemble's log-odds, from the mean of the folds' logits."""
        return np.asarray(self.fold_odds.mean(axis=1))

    @property
    def counted(self) -> Array:
        """The posts that count towards macro and pooled figures."""
        main: Array = self.subsets == self.languages
        return main if main.any() else ~main
