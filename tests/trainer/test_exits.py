import numpy as np
import pytest

from ade_core import Classifier
from ade_core.posts import Post
from ade_core.progress import silent
from ade_core.single_pass import SinglePass
from tests.tiny import ADE, NO_ADE, make_rows
from trainer import exits


def test_plain_posts_leave_early_and_no_ade_does(classifier, tmp_path, monkeypatch):
    monkeypatch.setattr(exits, "FEWEST_LAYERS", 2)
    monkeypatch.setattr(exits, "_ENOUGH_POSTS", 0)
    posts = [Post(row["text"], row["language"]) for row in make_rows(600, seed=7)]
    exits.with_exits(classifier.bundle, posts, None, silent).save(tmp_path / "quick")
    quick, at_the_top, real = Classifier.load(tmp_path / "quick"), [], SinglePass._climb

    def climb(self, states, lengths, start, stop):
        at_the_top.extend(lengths if stop is None else ())
        return real(self, states, lengths, start, stop)

    texts = [row["text"] for row in make_rows(200, seed=8)] + [f"{NO_ADE} " * 20 + ADE]
    expected = [p.label for p in classifier.predict(texts)]
    monkeypatch.setattr(SinglePass, "_climb", climb)
    together = quick.predict(texts)
    assert [p.label for p in together] == expected
    assert sum(expected) <= len(at_the_top) < 0.75 * len(texts)
    alone = [quick.predict([text])[0].probability for text in texts[:30]]
    assert alone == pytest.approx([p.probability for p in together[:30]], abs=1e-4)
    assert quick.for_stream(share=0.01).bundle.exits == quick.bundle.exits


def test_an_exit_that_knows_nothing_lets_hardly_anything_leave():
    rng = np.random.default_rng(0)
    odds, pooled = rng.normal(size=1000), rng.normal(size=(2000, 64))
    blind = exits.fit_exit(1, pooled[:1000], odds, odds > 0.5)
    assert np.mean(blind.estimate(pooled[1000:]) < blind.floor) < 0.01
