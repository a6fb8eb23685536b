import numpy as np
import pytest
from scipy.special import expit

from ade_core import UserError
from ade_core.calibration import calibrate
from ade_core.evaluation import evaluate
from ade_core.scores import Scores
from ade_core.settings import CalibrationSettings


def settings(**changes):
    return CalibrationSettings(**{"method": "platt", "thresholds": "global", "borrow": 0} | changes)


def simulated(languages, seed=0):
    """For each language: a number of posts, and how many times too large its log-odds are."""
    rng = np.random.default_rng(seed)
    names = np.repeat(list(languages), [count for count, _ in languages.values()])
    true = rng.normal(0, 2.5, len(names))
    labels = (rng.random(len(names)) < expit(true)).astype(int)
    odds = true * [languages[name][1] for name in names]
    return Scores(odds[:, None], labels, names, names)


def test_each_language_gets_its_temperature_and_no_bias():
    fitted = calibrate(
        simulated({"de": (8000, 3), "ja": (8000, 0.5)}), settings(method="temperature")
    )
    assert fitted.languages["de"].temperature == pytest.approx(3, rel=0.07)
    assert fitted.languages["ja"].temperature == pytest.approx(0.5, rel=0.07)
    assert fitted.languages["de"].bias == 0


def test_a_language_with_few_ades_borrows_and_one_with_many_does_not():
    scores = simulated({"de": (6000, 1), "ja": (6000, 2), "fr": (20, 8)})
    alone, borrowing = (calibrate(scores, settings(borrow=n)).languages for n in (0, 100))
    assert alone["fr"].temperature > 5 > 3 > borrowing["fr"].temperature
    assert borrowing["ja"].temperature == pytest.approx(2, rel=0.07)


def test_probabilities_hold_on_a_new_stream_of_the_stated_share():
    dev, stream = simulated({"en": (4000, 2)}), simulated({"en": (60000, 2)}, seed=1)
    stream = stream[(stream.labels == 0) | (np.arange(len(stream)) % 1000 < 64)]
    errors = [
        evaluate(stream, calibrate(dev, settings(share=share))).pooled.calibration_error
        for share in (0.06, None)
    ]
    assert errors[0] < 0.01 < 0.15 < errors[1]


@pytest.mark.parametrize("thresholds", ["global", "language"])
def test_more_recall_costs_more_reviewing(thresholds):
    scores = simulated({"en": (2000, 1), "ru": (2000, 2)})
    low, high = (
        evaluate(scores, calibrate(scores, settings(recall=r, thresholds=thresholds))).pooled
        for r in (0.7, 0.95)
    )
    assert 0.95 <= high.recall.value < 0.955
    assert low.flagged < high.flagged


def test_thresholds_are_one_or_one_for_each_language():
    scores = simulated({"en": (500, 1), "ru": (500, 2)})
    for kind, count in (("global", 1), ("language", 2)):
        fitted = calibrate(scores, settings(thresholds=kind))
        assert len({scale.threshold for scale in fitted.languages.values()}) == count


def test_cross_fitting_shows_how_much_tuning_flatters():
    gaps = []
    for seed in range(8):
        scores = simulated(dict.fromkeys(["de", "en", "fr"], (40, 1)), seed)
        result = evaluate(scores, calibrate(scores, settings(thresholds="language")), tuned=True)
        gaps.append(result.macro_f1.value - result.cross_fitted.macro_f1.value)
    assert np.mean(gaps) > 0.02


def test_a_small_clean_dev_set_gives_no_certainty():
    names = np.array(["en"] * 8)
    scores = Scores(np.repeat([[-5.0], [5.0]], 4, axis=0), np.repeat([0, 1], 4), names, names)
    assert calibrate(scores, settings()).probabilities(scores.odds, names).max() < 0.9
    with pytest.raises(UserError, match="one class"):
        calibrate(scores[scores.labels == 1], settings())
