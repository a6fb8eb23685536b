"""What only a CUDA card can show. Where there is one, the other tests run on it too."""

import numpy as np
import pytest
import torch

from ade_core import Classifier, Tagger
from tests import tiny
from trainer.data import load_data
from trainer.stages import train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
ROWS = tiny.make_rows(300, seed=1)
TEXTS = [row["text"] for row in ROWS] + [tiny.NO_ADE * 30 + tiny.ADE]


def odds(classifier, texts=TEXTS):
    return np.array([prediction.fold_odds for prediction in classifier.predict(texts)])


@pytest.mark.parametrize(
    ("options", "error"), [({"exact": True}, 1e-3), ({"every_fold": True}, 0.3)]
)
def test_the_card_scores_as_the_processor_does(bundle_folder, options, error):
    expected = odds(Classifier.load(bundle_folder, device="cpu", exact=True))
    found = odds(Classifier.load(bundle_folder, device="cuda", **options))
    assert found == pytest.approx(expected, abs=error)


def test_the_card_marks_the_spans_that_the_processor_does(tagger_folder):
    def spans(**options):
        found = Tagger.load(tagger_folder, **options).tag(TEXTS)
        return [[(span.start, span.end, span.label) for span in each.spans] for each in found]

    expected = spans(device="cpu", exact=True)
    assert any(expected) and spans(device="cuda") == expected


@pytest.mark.parametrize(("fp16", "precision"), [(False, "bfloat16"), (True, "float16")])
def test_a_bundle_trained_in_half_precision_works_on_the_processor(
    quick, posts_file, tmp_path, fp16, precision
):
    recipe = quick(optimiser={"fp16": fp16})
    bundle = train(load_data([posts_file], recipe), recipe, tmp_path / "bundle", device="cuda")
    assert bundle.manifest.training.device == f"cuda ({precision})"
    found = Classifier.load(tmp_path / "bundle", device="cpu").predict(TEXTS[:-1])
    assert np.mean([p.label == row["label"] for p, row in zip(found, ROWS, strict=True)]) > 0.95


def test_a_full_card_shrinks_the_batch(bundle_folder):
    classifier = Classifier.load(bundle_folder, device="cuda", exact=True)
    texts = [row["text"] for row in tiny.make_rows(1200, seed=2)]
    expected = odds(classifier, texts)
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 4 * 2**20
    failures, held = torch.cuda.memory_stats()["num_ooms"], []
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    try:
        while torch.cuda.memory_reserved() - torch.cuda.memory_allocated() > 3 * 2**20:
            held.append(torch.empty(2**20 + 1, dtype=torch.uint8, device="cuda"))
        found = odds(classifier, texts)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    assert found == pytest.approx(expected, abs=1e-3)
