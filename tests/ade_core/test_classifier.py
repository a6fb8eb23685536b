from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from safetensors.torch import load
from scipy.special import expit

from ade_core import Classifier, Tagger, UserError
from ade_core.bundle import Bundle
from ade_core.bundle_folder import checksum
from ade_core.device import pick_device
from ade_core.encoder import int8_layers
from ade_core.encoder.int8 import SpikyLinear, SteadyLinear
from ade_core.ensemble import Shortcut
from ade_core.explanation import explain, without
from ade_core.manifest import SHARED_WEIGHTS
from ade_core.network import Network, stored
from ade_core.scores import Scores
from ade_core.text import sentences
from tests.tiny import ADE, NO_ADE, make_rows

FILLER = "The weather is nice. I bought aspirin today. See you next week. " * 70
TEXTS = [row["text"] for row in make_rows(60, seed=9)]


def test_the_probability_is_the_calibrated_mean_of_the_folds(bundle_folder):
    classifier = Classifier.load(bundle_folder, exact=True)
    yes, no = classifier.predict([ADE, NO_ADE])
    assert (yes.label, no.label, yes.language, yes.note) == (1, 0, "en", "")
    scale = classifier.bundle.calibration.languages["en"]
    assert len(set(yes.fold_odds)) == 3
    assert yes.probability == pytest.approx(
        expit(np.mean(yes.fold_odds) / scale.temperature + scale.bias)
    )


@pytest.mark.parametrize("text", [ADE, FILLER + ADE], ids=["short", "long"])
def test_only_close_calls_go_to_every_fold(classifier, text):
    [plain] = classifier.predict([text])
    calibration = classifier.bundle.calibration
    scale = calibration.languages["en"].model_copy(update={"threshold": plain.probability})
    bundle = replace(
        classifier.bundle, calibration=calibration.model_copy(update={"languages": {"en": scale}})
    )
    close, far = replace(classifier, bundle=bundle).predict([text, NO_ADE])
    assert [len(p.fold_probabilities) for p in (plain, close, far)] == [0, 3, 0]
    [full] = Classifier.load(bundle, every_fold=True).predict([text])
    assert close.fold_odds == pytest.approx(full.fold_odds, abs=0.05)


def test_folds_that_differ_widen_the_margin():
    def shortcut(*rows):
        return Shortcut.measured_on(Scores(np.array(rows), *np.zeros((3, len(rows)))))

    assert shortcut([0, 3, 9], [5, 5, 5]) == Shortcut(1, pytest.approx(np.hypot(1, 1)))
    assert shortcut([5, 5, 5]).margin == np.inf


@pytest.mark.skipif(not pick_device("cpu").int8, reason="int8 is for x86 processors")
def test_int8_keeps_the_answers_whatever_the_batch(
    bundle_folder, tagger_folder, tagger, monkeypatch
):
    monkeypatch.setattr(int8_layers, "NARROWEST", 0)
    quick, exact = (Classifier.load(bundle_folder, device="cpu", exact=e) for e in (False, True))
    assert isinstance(quick._ensemble._first_pass[0]._layers[0].output.dense, SpikyLinear)
    together = [p.probability for p in quick.predict(TEXTS)]
    assert (
        np.mean(np.abs(np.subtract(together, [p.probability for p in exact.predict(TEXTS)]))) < 0.02
    )
    assert together == pytest.approx([quick.predict([t])[0].probability for t in TEXTS], abs=1e-3)
    assert Tagger.load(tagger_folder, device="cpu").tag(TEXTS) == tagger.tag(TEXTS)


@pytest.mark.skipif(not pick_device("cpu").int8, reason="int8 is for x86 processors")
def test_int8_holds_channels_of_very_different_sizes():
    torch.manual_seed(0)
    linear, states = torch.nn.Linear(256, 64).requires_grad_(False), torch.randn(400, 256)
    states[:, 0] = 100 + 10 * states[:, 0]
    quick = SteadyLinear(SteadyLinear.fit(linear.weight, linear.bias, states[:200]), torch.float32)
    assert (quick(states[200:]) - linear(states[200:])).std() < 0.02


@pytest.mark.skipif(not pick_device("cpu").int8, reason="int8 is for x86 processors")
def test_int8_layers_are_fitted_once_for_each_bundles_weights(
    bundle_folder, tagger_folder, home, monkeypatch
):
    def answers(bundle):
        tagger = Tagger.load(tagger_folder, device="cpu")
        return Classifier.load(bundle, device="cpu").predict(TEXTS), tagger.tag(TEXTS)

    fit, bundle = Mock(wraps=int8_layers._fit), Bundle.load(bundle_folder)
    monkeypatch.setattr(int8_layers, "NARROWEST", 0)
    monkeypatch.setattr(int8_layers, "_fit", fit)
    assert answers(bundle) == answers(bundle)
    assert fit.call_count == 2

    shared = load(bundle.weights[SHARED_WEIGHTS])
    files = {**bundle.weights, SHARED_WEIGHTS: stored({n: 2 * w for n, w in shared.items()})}
    sums = {"checksums": {name: checksum(content) for name, content in files.items()}}
    answers(replace(bundle, weights=files, manifest=bundle.manifest.model_copy(update=sums)))
    assert fit.call_count == 3


def test_a_long_post_is_read_to_its_end(classifier):
    assert [p.label for p in classifier.predict([FILLER + ADE, FILLER])] == [1, 0]


@pytest.mark.parametrize("exact", [False, True])
def test_a_score_does_not_depend_on_the_neighbours(bundle_folder, exact):
    classifier = Classifier.load(bundle_folder, exact=exact)
    together = [p.probability for p in classifier.predict([*TEXTS, FILLER])][:-1]
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: classifier.predict([text])[0].probability, TEXTS))
    assert together == pytest.approx(alone, abs=1e-4)


def test_unreadable_posts_keep_their_place(classifier):
    texts = ["", None, float("nan"), "?? 😀", "https://t.co/x", "a\ufffd\ufffd", "a" * 100_001]
    *unread, last = classifier.predict([*texts, ADE + " \ud83d"])
    assert all(p.label is None and p.probability is None and p.note for p in unread)
    assert (len(unread), last.label) == (len(texts), 1)
    assert classifier.predict([]) == []


def test_languages_are_taken_as_given_and_unseen_ones_noted(classifier):
    given, unseen, unknown = classifier.predict([ADE] * 3, language=["German", "ko", "Elvish"])
    assert (given.language, given.note) == ("de", "")
    assert unseen.label == 1 and "not trained on Korean" in unseen.note
    assert unknown.language == "en" and "detected" in unknown.note


def test_a_lone_string_is_refused(classifier):
    with pytest.raises(UserError, match="list"):
        classifier.predict(ADE)


def test_a_rarer_stream_lowers_probabilities(classifier):
    [usual], [rare] = (c.predict([ADE]) for c in (classifier, classifier.for_stream(share=0.01)))
    assert rare.probability < usual.probability


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hello everyone. Aspirin gave me a rash. See you next week.", ["Aspirin gave me a rash."]),
        (
            "Warfarin made me dizzy. Thanks for reading. Aspirin gave me a rash.",
            ["Warfarin made me dizzy.", "Aspirin gave me a rash."],
        ),
    ],
)
def test_removing_the_marked_sentences_lowers_the_score(classifier, text, expected):
    [before] = classifier.predict([text])
    reason = explain(classifier, text, before)
    [after] = classifier.predict([without(text, reason.spans)], language="en")
    assert [text[start:end] for start, end in reason.spans] == expected
    assert after.probability == pytest.approx(reason.probability_without, abs=1e-4)
    assert after.probability < after.threshold < before.probability


def test_sentences():
    text = "Took 2.5 mg. Why?\nhm\r\n眠い。つらい！ خوبم؟ بله"
    assert [text[a:b] for a, b in sentences(text)] == [
        *("Took 2.5 mg.", "Why?", "hm", "眠い。", "つらい！", "خوبم؟", "بله")
    ]


def test_running_out_of_memory_shrinks_the_batch(classifier, monkeypatch):
    expected, real = classifier.predict(TEXTS), Network.trunk

    def small(self, readings, depth):
        if len(readings) > 7:
            raise torch.OutOfMemoryError
        return real(self, readings, depth)

    monkeypatch.setattr(Network, "trunk", small)
    assert [p.probability for p in classifier.predict(TEXTS)] == pytest.approx(
        [p.probability for p in expected], abs=1e-4
    )
