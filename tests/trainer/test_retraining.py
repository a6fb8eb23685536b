import numpy as np
import pytest

from ade_core import Classifier, UserError
from ade_core.calibration import Calibration, Scale, adjusted
from ade_core.comparison import compare
from ade_core.posts import Post
from ade_core.scores import Scores
from tests.tiny import ADE, NO_ADE, make_rows
from trainer import retraining


def test_reviews_are_learnt_and_another_language_is_kept(classifier):
    # These reviewers find no ADE in any English post.
    posts = [Post(r["text"], "en", 0) for r in make_rows(200, seed=5) if r["language"] == "en"]
    new = retraining.retrain(classifier.bundle, posts, "new")
    texts = [ADE, NO_ADE, "Warfarin macht mich schwindlig."]
    before, after = classifier.predict(texts), Classifier.load(new).predict(texts)
    assert after[0].probability < before[0].probability - 0.1
    assert after[0].fold_odds < before[0].fold_odds
    assert [p.label for p in after[1:]] == [p.label for p in before[1:]] == [0, 1]
    assert new.calibration.languages["de"] == classifier.bundle.calibration.languages["de"]
    assert "retrained on reviews" in new.card


def test_too_few_reviews_are_refused(classifier):
    with pytest.raises(UserError, match="there are 1"):
        retraining.retrain(classifier.bundle, [Post(ADE, "en", 1)], "new")


def test_the_calibration_moves_as_far_as_the_reviews_warrant(classifier):
    old = Calibration(
        settings=classifier.bundle.calibration.settings, overall=Scale(), languages={}
    )

    def bias_after(count):
        labels, languages = np.arange(count) % 5 > 0, np.full(count, "en")
        scores = Scores(np.zeros((count, 1)), labels.astype(int), languages, languages)
        return adjusted(old, scores).languages["en"].bias

    assert 0 < bias_after(5) < 0.15
    assert bias_after(5000) == pytest.approx(np.log(4), abs=0.03)


@pytest.mark.parametrize(("mended", "verdict"), [(1, "not clearly"), (20, "is better")])
def test_a_comparison_has_an_interval(mended, verdict):
    old = np.array([3] * 20 + [2] * 20 + [0] * 60)
    new = np.array([3] * (20 + mended) + [2] * (20 - mended) + [0] * 60)
    found = compare("old", np.full(100, "de"), np.eye(4, dtype=int)[old], np.eye(4, dtype=int)[new])
    assert verdict in found.verdict
    assert found.languages["de"].change.value == pytest.approx(
        2 * (20 + mended) / (60 + mended) - 2 / 3
    )
