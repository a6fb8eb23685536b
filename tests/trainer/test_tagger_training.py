import shutil
from dataclasses import replace

import pytest
from transformers import DistilBertConfig, DistilBertModel, XLMRobertaConfig

from ade_core import Span, Tagger
from ade_core.tables import ReadOptions
from ade_core.tagging.files import read_notes
from ade_core.tagging.notes import Note
from tests.tiny import ADE
from trainer import loop
from trainer.tagging.data import arrange, merged
from trainer.tagging.stages import train_tagger

BRIEF = {"learning_rate": 3e-3, "epochs": 1, "min_steps": 70}


@pytest.fixture(scope="module")
def notes(notes_file):
    return read_notes(notes_file, ReadOptions())


def words(folder, text=ADE, **options):
    return [span.text for span in Tagger.load(folder).tag([text], **options)[0].spans]


def test_the_paper_recipe_runs_every_stage_on_an_encoder_of_another_family(
    quick_tagger, encoder, notes, tmp_path
):
    other = shutil.copytree(encoder, tmp_path / "distilbert")
    size = XLMRobertaConfig.from_pretrained(encoder).vocab_size
    config = DistilBertConfig(
        vocab_size=size, dim=32, n_layers=2, n_heads=2, hidden_dim=64, pad_token_id=1
    )
    DistilBertModel(config).save_pretrained(other)
    stages = dict.fromkeys(("masked_words", "lexicon", "general", "target"), BRIEF)
    recipe = quick_tagger("tagger-paper", model={"backbone": str(other)}, **stages)
    data = arrange(notes, recipe, general=notes, by_lexicon=notes, unlabelled=notes)
    bundle = train_tagger(data, recipe, tmp_path / "out")
    figures = bundle.manifest.training.dev_f1
    assert list(figures) == ["Masked words", "Lexicon", "General corpus", "Target corpus"]
    assert figures["Masked words"][0] > 1 / size
    assert words(tmp_path / "out") == ["Aspirin", "a rash", "rash"]


def test_a_model_for_each_language_continues_from_an_earlier_tagger(
    quick_tagger, notes, tagger_folder, tmp_path
):
    # Far too brief to learn anything from scratch.
    brief = {"learning_rate": 1e-5, "epochs": 1, "min_steps": 0}
    recipe = quick_tagger(start=str(tagger_folder), per_language=True, target=brief)
    bundle = train_tagger(arrange(notes, recipe), recipe, tmp_path / "out")
    assert bundle.weights["de.safetensors"] != bundle.weights["en.safetensors"]
    assert words(tmp_path / "out", language="de") == ["Aspirin", "a rash", "rash"]


def test_a_corpus_teaches_only_the_types_that_it_marks(quick_tagger, notes, tmp_path):
    def only(label, note):
        return replace(
            note, spans=tuple(s for s in note.spans if s.label == label), labelled=(label,)
        )

    # Two thirds of the effects go unmarked, in notes that mark drugs only.
    mixed = [only("DRUG" if place % 3 else "EFFECT", note) for place, note in enumerate(notes)]
    recipe = quick_tagger(target={"min_steps": 200})
    train_tagger(arrange(mixed, recipe), recipe, tmp_path / "out")
    assert words(tmp_path / "out") == ["Aspirin", "a rash"]


def test_a_killed_run_ends_as_an_unbroken_one(
    quick_tagger, notes, tagger_folder, tmp_path, monkeypatch
):
    recipe, steps = quick_tagger(), []
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0.05)

    def kill(task, done, total):
        if done == 70:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_tagger(arrange(notes, recipe), recipe, tmp_path / "out", progress=kill)
    bundle = train_tagger(
        arrange(notes, recipe), recipe, tmp_path / "out", progress=lambda *p: steps.append(p[1])
    )
    assert steps[0] > 50
    assert bundle.weights["all.safetensors"] == (tagger_folder / "all.safetensors").read_bytes()


def test_test_notes_and_their_translations_are_never_trained_on(quick_tagger, notes):
    test, translation = replace(notes[0], split="test", group="7"), replace(notes[1], group="7")
    data = arrange(
        [test, translation, *notes[2:]], quick_tagger(), general=notes[:1], unlabelled=notes[:1]
    )
    used = {note.text for note in (*data.marked, *data.dev, *data.unlabelled)}
    assert used == {note.text for note in notes[2:]}


def test_two_corpora_on_one_text_become_one_note():
    drug, disease = Span(0, 1, "DRUG", "a"), Span(2, 3, "DISEASE", "b")
    [note] = merged(
        [Note("1", "a b", spans=(span,), labelled=(span.label,)) for span in (drug, disease)]
    )
    assert (note.spans, note.labelled) == ((drug, disease), ("DRUG", "DISEASE"))


def test_masked_words_with_adapters(quick_tagger, notes, tmp_path):
    recipe = quick_tagger(masked_words=BRIEF | {"min_steps": 10})
    bundle = train_tagger(arrange(notes, recipe, unlabelled=notes), recipe, tmp_path / "out")
    assert list(bundle.manifest.training.dev_f1) == ["Masked words", "Target corpus"]
