"""Continuing a tagger on reviewed spans."""

from collections.abc import Sequence
from pathlib import Path

from ade_core.progress import Progress, silent
from ade_core.tagging.bundle import ALL_LANGUAGES, TaggerBundle
from ade_core.tagging.notes import Note
from trainer.corpus import draw, own_notes
from trainer.recipe import load_tagger_recipe
from trainer.tagging.data import NoteData
from trainer.tagging.stages import train_tagger

FEWEST_NOTES = 10
LEARNING_RATE = 1.5e-4
_DEV_NOTES = 20


def retrain_tagger(
    start: Path,
    notes: Sequence[Note],
    output: Path,
    *,
    device: str | None = None,
    progress: Progress = silent,
) -> TaggerBundle:
    """One pass, with reviews twice and half as many of the project's posts replayed beside them."""
    manifest = TaggerBundle.load(start).manifest
    per_language = ALL_LANGUAGES not in manifest.models
    if per_language:
        marked = {note.language for note in notes if note.spans}
        notes = [note for note in notes if note.language in marked]
    languages = {note.language for note in notes}
    corpus = [note for note in own_notes() if not per_language or note.language in languages]
    rate = LEARNING_RATE if manifest.model.lora_rank else LEARNING_RATE / 10
    changes = {
        "start": str(start),
        "per_language": per_language,
        "data": {"source_weights": {"reviews": 2}},
        "target": {"learning_rate": rate, "epochs": 1, "min_steps": 0},
    }
    # With one epoch the dev notes choose nothing: they only show that it still finds spans.
    seen = [
        n
        for code in sorted(languages)
        for n in [n for n in notes if n.spans and n.language == code][:3]
    ]
    data = NoteData(
        target=[*notes, *draw(corpus, "train", max(50, len(notes) // 2))],
        dev=[*seen, *draw(corpus, "dev", _DEV_NOTES)],
    )
    remark = "It was retrained on reviews, some of which are among the dev notes below."
    about = f"{manifest.training.about.removesuffix(remark).strip()}\n\n{remark}"
    recipe = load_tagger_recipe("tagger", changes)
    return train_tagger(data, recipe, output, about=about, device=device, progress=progress)
