"""What each of the paper's techniques is worth: `python -m benchmarks.tagger_ablation DATA_FOLDER`.

Each variant trains a small encoder briefly on a few Spanish cardiology cases. Finished ones are
kept in results/tagger_ablation.json and not run again.
"""

import random
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ade_core import Tagger
from ade_core.dictionary import Lexicon
from ade_core.tables import ReadOptions, read_table
from ade_core.tagging.evaluation import evaluate_spans
from ade_core.tagging.notes import Note
from benchmarks.variants import run_variants
from trainer.recipe import load_tagger_recipe
from trainer.tagging.data import NoteData
from trainer.tagging.shipped import clinical_notes
from trainer.tagging.stages import train_tagger

CASES, JUDGED_CASES = 30, 20
_STAGE = {"learning_rate": 1.5e-3, "epochs": 1, "min_steps": 0}
SMALL = {
    "model": {
        "backbone": "distilbert/distilbert-base-multilingual-cased",
        "depth": 1,
        "trunk": 0.34,
    },
    "data": {"source_weights": {"cardiology": 2}},
    "masked_words": _STAGE | {"learning_rate": 2e-4},
    **dict.fromkeys(("lexicon", "general", "target"), _STAGE),
}


def measure(data: NoteData, judged: Sequence[Note], changes: Mapping[str, Any]) -> dict[str, float]:
    recipe = load_tagger_recipe("tagger", SMALL, changes)
    with tempfile.TemporaryDirectory() as folder:
        tagger = Tagger.load(train_tagger(data, recipe, Path(folder, "tagger")))
    found = [tagging.spans for tagging in tagger.tag([note.post for note in judged])]
    return {part.label: part.matches.f1["strict"] for part in evaluate_spans(judged, found).parts}


def main(folder: Path) -> None:
    general, cardiology = clinical_notes(folder)
    spanish = [note for note in cardiology if note.language == "es" and note.split == "train"]
    random.Random(0).shuffle(spanish)
    target, dev, judged = spanish[:CASES], spanish[CASES : CASES + 2], spanish[-JUDGED_CASES:]
    general = [note for note in general if note.language == "es"]
    ids = {note.id for note in target}
    lines = (folder / "unlabelled/admission_notes_es.txt").read_text(encoding="utf-8").splitlines()
    plain = [Note(str(n), line, "es") for n, line in enumerate(lines[:80]) if line.strip()]
    drugs = read_table(folder / "lexicon/drugbank_vocabulary.csv", ReadOptions()).texts("Synonyms")
    names = [(name, "DRUG") for cell in drugs for name in cell.split(" | ") if len(name) > 5]
    names += [(span.text, span.label) for note in general for span in note.spans]
    lexicon = Lexicon(names, "The lexicon")
    marked = [replace(n, spans=lexicon.mark(n.text), labelled=("DRUG", "DISEASE")) for n in plain]

    def variant(changes: Mapping[str, Any] | None = None, **parts: list[Note]) -> dict[str, float]:
        return measure(replace(NoteData(target, dev), **parts), judged, changes or {})

    long = {"model": {"window": 512, "overlap": 60}, "optimiser": {"batch_size": 2}}
    translated = [note for note in cardiology if note.id in ids]
    variants: dict[str, Callable[[], Mapping[str, float]]] = {
        "passages": variant,
        "passages, seed 1": partial(variant, {"seed": 1}),
        "sentences": partial(
            variant, {"model": {"split": "sentences"}, "optimiser": {"batch_size": 16}}
        ),
        **{
            name: partial(variant, long | {"model": long["model"] | {"split": name}})
            for name in ("windows", "cut")
        },
        "masked words first": partial(variant, unlabelled=plain),
        "lexicon first": partial(variant, by_lexicon=marked),
        "general corpus first": partial(variant, general=general[:100]),
        "three languages": partial(variant, target=translated),
        "all weights": partial(
            variant, {"model": {"lora_rank": 0}, "target": {"learning_rate": 2e-4}}
        ),
    }
    run_variants("tagger_ablation", variants)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
