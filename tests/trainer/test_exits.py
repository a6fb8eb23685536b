from dataclasses import replace

import numpy as np
import pytest

from ade_core import Classifier
from ade_core.calibration import Scale
from ade_core.exits import measured_rules, widened_rules
from ade_core.manifest import ExitRule
from ade_core.network import Network
from ade_core.posts import Post
from tests.tiny import make_rows, write_csv
from trainer.data import load_data
from trainer.retraining import retrain
from trainer.stages import train

ROWS = make_rows(150, seed=9)
TEXTS = [row["text"] for row in ROWS]


@pytest.fixture(scope="module")
def trained(quick, posts_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exits")
    dev = [row | {"text": f"{row['text']} today"} for row in make_rows(400, seed=3)]
    recipe = quick(folds=1, stage1={"min_steps": 160})
    data = load_data([posts_file], recipe, dev_files=[write_csv(folder / "dev.csv", dev)])
    return train(data, recipe, folder / "bundle")


@pytest.fixture(scope="module")
def bundle(trained):
    """One odd dev post decides the tiny encoder's margin and threshold, so the test sets them."""
    rules = {"exit_rules": [ExitRule(margin=3, shift=0)]}
    scales = {"languages": {"de": Scale(), "en": Scale()}}
    return replace(
        trained,
        manifest=trained.manifest.model_copy(update=rules),
        calibration=trained.calibration.model_copy(update=scales),
    )


@pytest.fixture
def at_the_top(monkeypatch):
    """How many posts a classifier's quick pass takes through all layers."""

    def count(classifier, texts):
        reached, real = set(), Network.conclude

        def conclude(self, head, readings, states):
            reached.update(readings)
            return real(self, head, readings, states)

        with monkeypatch.context() as patch:
            patch.setattr(Network, "conclude", conclude)
            classifier.predict(texts)
        return len(reached)

    return count


def test_plain_posts_leave_early_and_keep_their_answers(bundle, at_the_top):
    quick, exact = (Classifier.load(bundle, exact=exact) for exact in (False, True))
    ours, theirs = quick.predict(TEXTS), exact.predict(TEXTS)
    assert [p.label for p in ours] == [p.label for p in theirs]
    assert (
        np.mean([abs(a.probability - b.probability) for a, b in zip(ours, theirs, strict=True)])
        < 0.02
    )
    assert sum(p.label for p in theirs) <= at_the_top(quick, TEXTS) < len(TEXTS) - 20
    assert at_the_top(exact, TEXTS) == len(TEXTS)
    alone = [quick.predict([text])[0].probability for text in TEXTS]
    assert alone == pytest.approx([p.probability for p in ours], abs=1e-4)


def test_training_sets_margins_that_lose_no_ade(trained):
    assert len(trained.manifest.exit_rules) == len(trained.manifest.layers.exits) == 1
    quick, exact = (Classifier.load(trained, exact=e).predict(TEXTS) for e in (False, True))
    assert [p.label for p in quick] == [p.label for p in exact]


def test_a_low_threshold_keeps_posts_from_leaving(bundle, at_the_top):
    calibration = bundle.calibration
    scales = {k: s.model_copy(update={"threshold": 1e-9}) for k, s in calibration.languages.items()}
    wary = replace(bundle, calibration=calibration.model_copy(update={"languages": scales}))
    assert at_the_top(Classifier.load(wary), TEXTS) == len(TEXTS)


def test_what_reviews_call_an_ade_never_leaves(bundle, at_the_top):
    posts = [Post(r["text"], r["language"], int(r["label"] or "well" in r["text"])) for r in ROWS]
    corrected = [text for text in TEXTS if "well" in text]
    assert at_the_top(Classifier.load(bundle), corrected) < len(corrected)
    assert at_the_top(Classifier.load(retrain(bundle, posts, "new")), corrected) == len(corrected)


def test_too_few_dev_ades_leave_the_exits_shut(classifier, at_the_top):
    assert classifier.bundle.manifest.layers.exits
    assert at_the_top(classifier, TEXTS) == len(TEXTS)


def test_rules_let_the_ades_pass_and_keep_the_mean_probability():
    rng = np.random.default_rng(0)
    odds = rng.normal(-5, 4, 20_000)
    estimates = odds / 2 + rng.normal(0, 0.5, len(odds))
    [rule] = measured_rules(estimates[:, None], odds, np.zeros(len(odds)), 1)
    leaving = estimates < -rule.margin
    assert leaving.mean() > 0.5 and (leaving & (odds >= 0)).sum() < 0.002 * (odds >= 0).sum()
    assert np.exp(estimates[leaving] + rule.shift).mean() == pytest.approx(
        np.exp(odds[leaving]).mean(), rel=0.01
    )
    assert widened_rules([rule], np.array([[0], [3.0]])) == [ExitRule(margin=3.5, shift=rule.shift)]
    assert widened_rules([rule], np.array([[0.0]])) == [rule]
