"""From log-odds to probabilities and verdicts, language by language."""

from collections.abc import Iterable

import numpy as np
from pydantic import Field, PositiveFloat
from scipy.optimize import minimize
from scipy.special import expit, logit

from ade_core import metrics
from ade_core.errors import UserError
from ade_core.metrics import Array
from ade_core.scores import Scores
from ade_core.settings import CalibrationSettings, Checked, LanguageCode

_SLOPES = (0.05, 20.0)
_PARTS = 5
_PRIOR_SPREADS = np.array([0.15, 0.3])  # of the log of the slope, and of the bias


class Scale(Checked):
    """probability = sigmoid(log-odds / temperature + bias), and an ADE from `threshold` up."""

    temperature: PositiveFloat = 1
    bias: float = 0
    threshold: float = Field(default=0.5, ge=0, le=1)


class Calibration(Checked):
    settings: CalibrationSettings
    overall: Scale  # for languages that have none of their own
    languages: dict[LanguageCode, Scale]

    def scale(self, language: str) -> Scale:
        return self.languages.get(language, self.overall)

    def _per_post(self, languages: Array, field: str) -> Array:
        names, places = np.unique(languages, return_inverse=True)
        values = [getattr(self.scale(name), field) for name in names]
        return np.array(values)[places]

    def probabilities(self, odds: Array, languages: Array) -> Array:
        temperature, bias = (self._per_post(languages, name) for name in ("temperature", "bias"))
        return np.asarray(expit(odds / temperature + bias))

    def deciding_odds(self, languages: Array) -> Array:
        """The uncalibrated log-odds at which the verdict turns."""
        temperature, bias = (self._per_post(languages, name) for name in ("temperature", "bias"))
        return np.asarray((logit(self.thresholds(languages)) - bias) * temperature)

    def thresholds(self, languages: Array) -> Array:
        return self._per_post(languages, "threshold")


def _fit_scale(odds: Array, labels: Array, weights: Array, *, platt: bool) -> Scale:
    """Minimise the weighted negative log-likelihood."""
    targets = labels.astype(float)
    if platt:
        # Platt's targets: a dev set that happens to be split cleanly is no ground for certainty.
        ades = labels.sum()
        targets = np.where(labels == 1, (ades + 1) / (ades + 2), 1 / (len(labels) - ades + 2))
    weights = weights / weights.sum()

    def loss(parameters: Array) -> tuple[float, Array]:
        scaled = parameters[0] * odds + parameters[1]
        miss = weights * (expit(scaled) - targets)
        value = weights @ (np.logaddexp(0, scaled) - targets * scaled)
        return float(value), np.array([miss @ odds, miss.sum()])

    bounds = [_SLOPES, (None, None) if platt else (0, 0)]
    slope, bias = minimize(loss, [1.0, 0.0], jac=True, bounds=bounds, tol=1e-10).x
    return Scale(temperature=1 / slope, bias=bias)


def _fit_threshold(
    probabilities: Array, labels: Array, weights: Array, languages: Array, recall: float | None
) -> float:
    if recall is not None:
        return metrics.threshold_for_recall(probabilities, labels, weights, recall)
    return metrics.best_threshold(probabilities, labels, weights, languages)[0]


def _borrowing(own: Array, labels: Array, weights: Array, borrow: int) -> Array:
    """Weights that mix one language's posts with everyone's.

    Everyone's count as `borrow` ADE posts, so a language follows the rest until it has that many.
    """
    trust = labels[own].sum() / (labels[own].sum() + borrow)
    return np.asarray(weights * (trust * own / weights[own].sum() + (1 - trust) / weights.sum()))


def require_both_labels(labels: Iterable[object]) -> None:
    if len(set(labels)) < 2:
        raise UserError("The posts have one class only; calibrating needs both labels, 0 and 1.")


def calibrate(scores: Scores, settings: CalibrationSettings) -> Calibration:
    odds, labels, languages = scores.odds, scores.labels, scores.languages
    require_both_labels(labels)
    weights = metrics.share_weights(labels, languages, settings.share)
    mixes = {
        str(name): _borrowing(languages == name, labels, weights, settings.borrow)
        for name in np.unique(languages)
        if len(set(labels[languages == name])) == 2
    }
    platt = settings.method == "platt"
    scaled = Calibration(
        settings=settings,
        overall=_fit_scale(odds, labels, weights, platt=platt),
        languages={name: _fit_scale(odds, labels, mix, platt=platt) for name, mix in mixes.items()},
    )
    probabilities = scaled.probabilities(odds, languages)
    common = _fit_threshold(probabilities, labels, weights, languages, settings.recall)

    def finished(scale: Scale, mix: Array | None) -> Scale:
        threshold = common
        if mix is not None and settings.thresholds == "language":
            as_one = np.zeros(len(labels))
            threshold = _fit_threshold(probabilities, labels, mix, as_one, settings.recall)
        return scale.model_copy(update={"threshold": threshold})

    return Calibration(
        settings=settings,
        overall=finished(scaled.overall, None),
        languages={name: finished(scaled.languages[name], mix) for name, mix in mixes.items()},
    )


def adjusted(calibration: Calibration, scores: Scores) -> Calibration:
    """Move each language's scale toward these posts, by as much as their number warrants.

    It is the most probable scale under a normal prior around the old one. Thresholds are
    probabilities, and stay.
    """

    def moved(old: Scale, odds: Array, labels: Array) -> Scale:
        before = odds / old.temperature + old.bias

        def loss(change: Array) -> float:
            after = before * np.exp(change[0]) + change[1]
            misfit = np.sum(np.logaddexp(0, after) - labels * after)
            return float(misfit + np.sum((change / _PRIOR_SPREADS) ** 2) / 2)

        stretch, shift = minimize(loss, [0.0, 0.0], bounds=[(-2, 2), (None, None)]).x
        temperature, bias = old.temperature / np.exp(stretch), old.bias * np.exp(stretch) + shift
        return Scale(temperature=temperature, bias=bias, threshold=old.threshold)

    languages = dict(calibration.languages)
    for name in map(str, np.unique(scores.languages)):
        own = scores[scores.languages == name]
        languages[name] = moved(calibration.scale(name), own.odds, own.labels)
    return calibration.model_copy(update={"languages": languages})


def cross_fit(scores: Scores, settings: CalibrationSettings) -> tuple[Array, Array] | None:
    """Each post's probability and verdict from a calibration that has not seen it.

    None if there are too few posts of one label for that.
    """
    if np.bincount(scores.labels, minlength=2).min() < _PARTS:
        return None
    shuffled = np.random.default_rng(0).random(len(scores))
    parts = np.empty(len(scores), dtype=int)
    parts[np.lexsort((shuffled, scores.languages, scores.labels))] = np.arange(len(scores)) % _PARTS
    probabilities, thresholds = np.zeros((2, len(scores)))
    for part in range(_PARTS):
        held = parts == part
        fitted = calibrate(scores[~held], settings)
        probabilities[held] = fitted.probabilities(scores.odds[held], scores.languages[held])
        thresholds[held] = fitted.thresholds(scores.languages[held])
    return probabilities, probabilities >= thresholds
