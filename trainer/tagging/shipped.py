"""Rebuilds the shipped tagger: `python -m trainer.tagging.shipped DATA_FOLDER NEW_BUNDLE`."""

import random
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ade_core.tables import ReadOptions, read_table
from ade_core.tagging.notes import Note, table_notes
from trainer.corpus import HARDER, own_files
from trainer.recipe import TaggerRecipe, load_tagger_recipe
from trainer.shipped import print_progress
from trainer.tagging.data import NoteData, arrange, merged
from trainer.tagging.stages import train_tagger

# Of the 258 cardiology cases, these many are held out, the same ones in every language.
TEST_CASES, DEV_CASES = 24, 6
_DEV_POSTS = 100  # from each corpus of posts
# How often a source comes up in an epoch. The translated cases mark drugs only.
WEIGHTS = {
    "cardiology, translated": 0.6,
    "clinical cases": 0.5,
    "model_written": 0.5,
    "psytar": 0.7,
}


def _read(path: Path) -> list[Note]:
    return table_notes(read_table(path, ReadOptions()), "text")


def clinical_notes(folder: Path) -> tuple[list[Note], list[Note]]:
    """MultiCardioNER's general cases, and its cardiology cases with a split of our own."""
    files = (folder / "spans" / f"multicardioner_{name}.jsonl" for name in ("diseases", "drugs"))
    notes = merged([note for path in files for note in _read(path)])
    cases = sorted({note.id for note in notes if note.split == "dev"})
    held = random.Random(0).sample(cases, TEST_CASES + DEV_CASES)
    splits = dict.fromkeys(held, "dev") | dict.fromkeys(held[:TEST_CASES], "test")
    general = [replace(n, source="clinical cases") for n in notes if n.split == "train"]
    cardiology = [
        replace(
            note,
            split=splits.get(note.id, "train"),
            group=note.id,
            source="cardiology" if note.language == "es" else "cardiology, translated",
        )
        for note in notes
        if note.split == "dev"
    ]
    return general, cardiology


def post_notes(folder: Path) -> list[Note]:
    names = "psytar", "rudrec", "spanish_adr"
    files = [*(folder / "spans" / f"{name}.jsonl" for name in names), *own_files()]
    return [note for path in files for note in _read(path) if note.labelled]


def _few_dev(notes: Sequence[Note]) -> list[Note]:
    by_source = defaultdict(list)
    for note in notes:
        if note.split == "dev":
            by_source[note.source].append(note)
    rng = random.Random(0)
    return [n for own in by_source.values() for n in rng.sample(own, min(len(own), _DEV_POSTS))]


def shipped_notes(folder: Path, recipe: TaggerRecipe) -> NoteData:
    general, cardiology = clinical_notes(folder)
    target = [*cardiology, *(note for note in post_notes(folder) if note.source != HARDER)]
    general = [note for note in general if note.language == "es" or len(note.spans) > 3]
    general += [note for note in target if note.source != "cardiology, translated"]
    return arrange(target, recipe, dev=_few_dev(target), general=general)


def rebuild(folder: Path, output: Path) -> None:
    recipe = load_tagger_recipe("tagger", {"data": {"source_weights": WEIGHTS}})
    about = (Path(__file__).parent / "shipped_about.md").read_text(encoding="utf-8")
    data = shipped_notes(folder, recipe)
    train_tagger(data, recipe, output, about=about, progress=print_progress())


if __name__ == "__main__":
    rebuild(*map(Path, sys.argv[1:]))
