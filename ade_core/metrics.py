"""The arithmetic of measuring a classifier: plain functions on arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
RELIABILITY_BINS = 10


def _ratio(part: Array, whole: Array) -> Array:
    return np.divide(part, whole, out=np.zeros(np.shape(part)), where=whole > 0)


def cells(labels: Array, verdicts: Array) -> Array:
    """Each post's cell of the confusion matrix: 0 TN, 1 FP, 2 FN, 3 TP."""
    return np.asarray(2 * labels + verdicts, dtype=int)


def precision_recall_f1(counts: Array) -> Array:
    """From TN, FP, FN and TP on the last axis; a ratio of nothing to nothing is 0."""
    _, fp, fn, tp = np.moveaxis(counts, -1, 0)
    figures = _ratio(tp, tp + fp), _ratio(tp, tp + fn), _ratio(2 * tp, 2 * tp + fp + fn)
    return np.stack(figures, axis=-1)


def counts_at(thresholds: Array, scores: Array, labels: Array, weights: Array) -> Array:
    """Weighted TN, FP, FN and TP for each threshold; a score at the threshold is an ADE."""
    order = np.argsort(scores)
    below = np.searchsorted(scores[order], thresholds)
    columns = []
    for label in (0, 1):
        running = np.concatenate([[0], np.cumsum((weights * (labels == label))[order])])
        columns += [running[below], running[-1] - running[below]]
    return np.stack(columns, axis=-1)


def macro_f1_at(
    thresholds: Array, scores: Array, labels: Array, weights: Array, languages: Array
) -> Array:
    """The mean F1, for each threshold, of the languages that have ADE posts."""
    f1 = [
        precision_recall_f1(counts_at(thresholds, scores[own], labels[own], weights[own]))[:, 2]
        for own in (languages == name for name in np.unique(languages[labels == 1]))
    ]
    return np.asarray(np.mean(f1, axis=0))


def candidate_thresholds(scores: Array, labels: Array) -> Array:
    """Halfway between each ADE post's score and the next lower score: no other can be best."""
    distinct = np.unique(scores)
    places = np.searchsorted(distinct, np.unique(scores[labels == 1]))
    return np.asarray((distinct[places] + distinct[np.maximum(places - 1, 0)]) / 2)


def best_threshold(
    scores: Array, labels: Array, weights: Array, languages: Array
) -> tuple[float, float]:
    """The threshold with the highest macro-F1, and that macro-F1."""
    thresholds = candidate_thresholds(scores, labels)
    f1 = macro_f1_at(thresholds, scores, labels, weights, languages)
    return float(thresholds[f1.argmax()]), float(f1.max())


def threshold_for_recall(scores: Array, labels: Array, weights: Array, recall: float) -> float:
    """The highest threshold that finds this much of the ADE posts."""
    thresholds = candidate_thresholds(scores, labels)
    found = precision_recall_f1(counts_at(thresholds, scores, labels, weights))[:, 1]
    return float(thresholds[found >= recall - 1e-9].max())


def share_weights(labels: Array, languages: Array, share: float | None) -> Array:
    """Weights under which ADE posts are `share` of each language that has both labels."""
    weights = np.ones(len(labels))
    if share is None:
        return weights
    for name in np.unique(languages):
        own = languages == name
        found = labels[own].mean()
        if not 0 < found < 1:
            found = labels.mean()
        if 0 < found < 1:
            weights[own] = np.where(labels[own] == 1, share / found, (1 - share) / (1 - found))
    return weights


def reliability(probabilities: Array, labels: Array, weights: Array) -> Array:
    """For each tenth of the scale that has posts: mean probability, share of ADEs, and weight."""
    bins = np.minimum((probabilities * RELIABILITY_BINS).astype(int), RELIABILITY_BINS - 1)
    said, found, weight = (np.bincount(bins, weights * x) for x in (probabilities, labels, 1))
    return np.stack([_ratio(said, weight), _ratio(found, weight), weight], axis=-1)[weight > 0]


def calibration_error(probabilities: Array, labels: Array, weights: Array) -> float:
    """The expected gap between the probability given and the share of ADEs found."""
    said, found, weight = reliability(probabilities, labels, weights).T
    return float(np.average(np.abs(said - found), weights=weight))


def average_precision(scores: Array, labels: Array, weights: Array) -> float:
    """The mean of the precision at each ADE post's score; 0 if there is none."""
    ades = labels == 1
    precision = precision_recall_f1(counts_at(scores[ades], scores, labels, weights))[:, 0]
    return float(np.average(precision, weights=weights[ades])) if ades.any() else 0.0
