import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from ade_core import metrics
from ade_core.calibration import Calibration, Scale
from ade_core.evaluation import evaluate
from ade_core.scores import Scores
from ade_core.settings import CalibrationSettings

PLAIN = Calibration(
    settings=CalibrationSettings(method="temperature", thresholds="global", borrow=0),
    overall=Scale(),
    languages={},
)
PAPER = {
    "de": (595, 4, 9, 26, 0.8000),
    "en": (809, 18, 12, 49, 0.7656),
    "fr": (388, 0, 1, 29, 0.9831),
    "ja": (2932, 41, 24, 48, 0.5963),
    "ru": (2326, 71, 88, 184, 0.6983),
    "zh": (335, 6, 3, 35, 0.8861),
}


def from_counts(counts):
    rows = [
        (odds, label, name)
        for name, cells in counts.items()
        for (odds, label), count in zip([(-3, 0), (3, 0), (-3, 1), (3, 1)], cells, strict=False)
        for _ in range(count)
    ]
    odds, labels, subsets = map(np.array, zip(*rows, strict=True))
    return Scores(odds[:, None], labels, subsets.astype("U2"), subsets)


def random_scores(seed, count=300):
    rng = np.random.default_rng(seed)
    labels, languages = rng.integers(2, size=count), rng.choice(["de", "ja"], count)
    odds = (labels[:, None] * 2 - 1 + rng.normal(size=(count, 3)) * 2).round()
    return Scores(odds, labels, languages, languages)


def test_the_papers_table_follows_from_its_counts():
    evaluation = evaluate(from_counts(PAPER), PLAIN)
    for name, f in evaluation.languages.items():
        assert (f.tn, f.fp, f.fn, f.tp, round(f.f1.value, 4)) == PAPER[name]
    assert round(evaluation.macro_f1.value, 4) == 0.7882
    assert evaluation.pooled.f1.value == pytest.approx(742 / (742 + 140 + 137))


@given(st.integers(0, 10**6), st.sampled_from([None, 0.06]))
def test_figures_agree_with_scikit_learn(seed, share):
    scores = random_scores(seed)
    evaluation = evaluate(scores, PLAIN, share=share)
    for name, f in evaluation.languages.items():
        own = scores[scores.languages == name]
        y, p = own.labels, expit(own.odds)
        w = np.where(y, share / y.mean(), (1 - share) / (1 - y.mean())) if share else None
        expected = sk.precision_recall_fscore_support(
            y, p >= 0.5, average="binary", sample_weight=w
        )
        assert [f.precision.value, f.recall.value, f.f1.value] == pytest.approx(expected[:3])
        assert [f.tn, f.fp, f.fn, f.tp] == sk.confusion_matrix(y, p >= 0.5).ravel().tolist()
        assert f.average_precision == pytest.approx(
            sk.average_precision_score(y, p, sample_weight=w)
        )


def test_reliability_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    p, y = rng.random(500), rng.integers(2, size=500)
    said, found, _ = metrics.reliability(p, y, np.ones(500)).T
    np.testing.assert_allclose(
        [found, said], calibration_curve(y, p, n_bins=10, strategy="uniform")
    )


def test_calibration_error_is_the_weighted_gap():
    p, y = np.array([0.25] * 4 + [0.95]), np.array([1, 1, 0, 0, 1])
    assert metrics.calibration_error(p, y, np.ones(5)) == pytest.approx(0.8 * 0.25 + 0.2 * 0.05)


def test_intervals_match_resampling_the_posts():
    scores, rng = from_counts({"en": PAPER["en"]}), np.random.default_rng(1)
    resamples = (scores[rng.integers(len(scores), size=len(scores))] for _ in range(600))
    expected = np.percentile([sk.f1_score(s.labels, s.odds > 0) for s in resamples], [2.5, 97.5])
    f1 = evaluate(scores, PLAIN).languages["en"].f1
    assert [f1.low, f1.high] == pytest.approx(expected, abs=0.015)


def test_cadec_posts_and_languages_without_ades_stay_out_of_the_mean():
    counts = {"de": (5, 0, 0, 5), "de_cadec": (0, 5, 5, 0), "fr": (5, 0, 0, 0)}
    evaluation = evaluate(from_counts(counts), PLAIN)
    assert evaluation.languages["de_cadec"].f1.value == 0
    assert (evaluation.macro_f1.value, evaluation.pooled.posts) == (1, 15)


def test_each_fold_stands_beside_the_ensemble():
    odds, languages = np.array([[3, -1], [-3, -1]]), np.array(["en", "en"])
    evaluation = evaluate(Scores(odds, np.array([1, 0]), languages, languages), PLAIN)
    assert (evaluation.fold_macro_f1, evaluation.macro_f1.value) == ([1, 0], 1)


@given(st.integers(0, 10**6))
def test_no_threshold_beats_the_best(seed):
    s = random_scores(seed, 40)
    _, best = metrics.best_threshold(s.odds, s.labels, np.ones(40), s.languages)
    parts = [s[s.languages == name] for name in ("de", "ja")]
    by_trial = max(
        np.mean(
            [2 * p.labels[p.odds >= t].sum() / (sum(p.odds >= t) + sum(p.labels)) for p in parts]
        )
        for t in s.odds
    )
    assert best == pytest.approx(by_trial)
