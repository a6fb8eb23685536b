"""How well a calibrated classifier does on labelled posts."""

import numpy as np

from ade_core import metrics
from ade_core.calibration import Calibration, cross_fit
from ade_core.metrics import Array
from ade_core.scores import Scores
from ade_core.settings import Checked, LanguageCode

RESAMPLES = 2000


class Estimate(Checked):
    """A figure with its 95% bootstrap interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.2f}–{self.high:.2f})"


class Figures(Checked):
    """The counts are of posts as they are; the rest is weighted to the evaluation's share."""

    tn: int
    fp: int
    fn: int
    tp: int
    precision: Estimate
    recall: Estimate
    f1: Estimate
    average_precision: float
    calibration_error: float
    flagged: float  # the share of posts called ADEs: the reviewing load
    reliability: list[tuple[float, float, float]]

    @property
    def ades(self) -> int:
        return self.fn + self.tp

    @property
    def posts(self) -> int:
        return self.tn + self.fp + self.ades


class Summary(Checked):
    languages: dict[LanguageCode, Figures]
    pooled: Figures
    macro_f1: Estimate


class Evaluation(Summary):
    share: float | None
    fold_macro_f1: list[float]
    # On the posts that the calibration was fitted to, the figures are tuned, and so too good.
    tuned: bool
    cross_fitted: Summary | None


def estimate(draws: Array) -> Estimate:
    """From the figure on the posts themselves, followed by its value on each resample."""
    low, high = np.percentile(draws[1:], [2.5, 97.5])
    return Estimate(value=draws[0], low=min(low, draws[0]), high=max(high, draws[0]))


def _draw_counts(cells: Array, weights: Array, rng: np.random.Generator, doubt: float) -> Array:
    """The weighted confusion counts, followed by those of each resample of the posts.

    Posts of one cell and weight are interchangeable, so resampling them is one multinomial draw,
    however many they are. Each resample also gets about `doubt` posts more in each cell, so that a
    small sample with no mistake in it is not taken for proof that there are none.
    """
    kinds, sizes = np.unique(np.stack([cells, weights], axis=1), axis=0, return_counts=True)
    drawn = np.vstack([sizes, rng.multinomial(len(cells), sizes / len(cells), RESAMPLES)])
    counts: Array = (drawn * kinds[:, 1]) @ np.eye(4)[kinds[:, 0].astype(int)]
    if doubt:
        counts[1:] += rng.gamma(doubt, weights.mean(), (RESAMPLES, 4))
    return counts


def summarise(
    scores: Scores, probabilities: Array, verdicts: Array, weights: Array, doubt: float = 0
) -> Summary:
    cells = metrics.cells(scores.labels, verdicts)
    rng = np.random.default_rng(0)

    def measure(rows: Array) -> tuple[Figures, Array]:
        judged = probabilities[rows], scores.labels[rows], weights[rows]
        tn, fp, fn, tp = np.bincount(cells[rows], minlength=4).tolist()
        precision, recall, f1 = metrics.precision_recall_f1(
            _draw_counts(cells[rows], weights[rows], rng, doubt)
        ).T
        figures = Figures(
            tn=tn,
            fp=fp,
            fn=fn,
            tp=tp,
            precision=estimate(precision),
            recall=estimate(recall),
            f1=estimate(f1),
            average_precision=metrics.average_precision(*judged),
            calibration_error=metrics.calibration_error(*judged),
            flagged=np.average(verdicts[rows], weights=weights[rows]),
            reliability=metrics.reliability(*judged).tolist(),
        )
        return figures, f1

    measured = {str(name): measure(scores.subsets == name) for name in np.unique(scores.subsets)}
    counted = scores.counted
    # F1 says nothing of a language with no ADE post, so the mean leaves it out.
    means = [measured[name][1] for name in np.unique(scores.subsets[counted & (cells >= 2)])]
    return Summary(
        languages={name: figures for name, (figures, _) in measured.items()},
        pooled=measure(counted)[0],
        macro_f1=estimate(np.mean(means, axis=0) if means else np.zeros(2)),
    )


def evaluate(
    scores: Scores, calibration: Calibration, *, share: float | None = None, tuned: bool = False
) -> Evaluation:
    """With `share`, posts are weighted as if that much of each language were ADEs."""
    weights = metrics.share_weights(scores.labels, scores.subsets, share)

    def summary(odds: Array) -> Summary:
        probabilities = calibration.probabilities(odds, scores.languages)
        verdicts = probabilities >= calibration.thresholds(scores.languages)
        return summarise(scores, probabilities, verdicts, weights)

    held_out = cross_fit(scores, calibration.settings) if tuned else None
    return Evaluation(
        **dict(summary(scores.odds)),
        share=share,
        fold_macro_f1=[summary(odds).macro_f1.value for odds in scores.fold_odds.T],
        tuned=tuned,
        cross_fitted=summarise(scores, *held_out, weights) if held_out else None,
    )
