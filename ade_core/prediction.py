"""The classifier's answer for one post."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import logit

from ade_core.errors import UserError
from ade_core.posts import Post, subset_of
from ade_core.scores import Scores

_CLOSE_ODDS = 1.0


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """A post that cannot be read has a note, and no probability, label or threshold."""

    probability: float | None = None
    label: int | None = None
    threshold: float | None = None
    language: str
    note: str = ""
    fold_probabilities: tuple[float, ...] = ()  # empty where one pass settled the post
    fold_odds: tuple[float, ...] = field(default=(), repr=False)  # before calibration

    @property
    def verdict(self) -> str:
        return {1: "ADE", 0: "No ADE", None: "Not scored"}[self.label]

    @property
    def folds_agreeing(self) -> int:
        return sum((p >= (self.threshold or 0)) == self.label for p in self.fold_probabilities)

    @property
    def close_call(self) -> bool:
        """The folds disagree, or the odds are within a factor of e of the threshold's."""
        if self.probability is None or self.threshold is None:
            return False
        near = abs(logit(self.probability) - logit(self.threshold)) < _CLOSE_ODDS
        return bool(near or self.folds_agreeing < len(self.fold_probabilities))


def judged_rows(posts: Sequence[Post], predictions: Sequence[Prediction]) -> list[int]:
    """The rows that have both a label and a prediction."""
    pairs = enumerate(zip(posts, predictions, strict=True))
    return [row for row, (post, answer) in pairs if None not in (post.label, answer.label)]


def labelled_scores(posts: Sequence[Post], predictions: Sequence[Prediction]) -> Scores:
    rows = judged_rows(posts, predictions)
    if not rows:
        raise UserError("No row has both a text and a label; fill in the 'label' column.")
    return Scores(
        fold_odds=np.array([predictions[row].fold_odds for row in rows]),
        labels=np.array([posts[row].label for row in rows]),
        languages=np.array([predictions[row].language for row in rows]),
        subsets=np.array([subset_of(posts[row], predictions[row].language) for row in rows]),
    )
