"""How good and how quick a tagger is: `python -m benchmarks.tagger DATA_FOLDER [BUNDLE]`."""

import sys
from pathlib import Path

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer, pipeline

from ade_core import Tagger
from ade_core.device import pick_device
from ade_core.tagging.evaluation import evaluate_spans
from ade_core.text import sentences
from benchmarks.timing import seconds
from trainer.tagging.data import readable
from trainer.tagging.shipped import clinical_notes, post_notes


def speed(tagger: Tagger, text: str) -> None:
    """The pipeline has the same layers of the same encoder. Its head is untrained: time only."""
    words, model = text.split(" "), tagger.manifest.model
    for count in (1000, 8000):
        print(f"{count} words: {seconds(tagger.tag, [' '.join(words[:count])]):.2f} s")
    note = " ".join(words[8000:11000])
    parts = sorted((note[start:end] for start, end in sentences(note)), key=len)
    print(f"3,000 words: {seconds(tagger.tag, [note]):.2f} s")
    stock = AutoModelForTokenClassification.from_pretrained(model.backbone)
    layers = stock.base_model.encoder.layer
    del layers[round(model.depth * len(layers)) :]
    tokenizer = AutoTokenizer.from_pretrained(model.backbone)
    for precision in dict.fromkeys([torch.float32, pick_device().precision]):
        run = pipeline(
            "token-classification", stock.to(precision), tokenizer=tokenizer, batch_size=16
        )
        run(parts[:16])
        print(f"The pipeline in {precision}: {seconds(run, parts):.2f} s")


def main(folder: str, model: str | None = None) -> None:
    tagger = Tagger.load(model)
    cardiology = clinical_notes(Path(folder))[1]
    notes = readable([n for n in (*cardiology, *post_notes(Path(folder))) if n.split == "test"])
    found = tagger.tag([note.post for note in notes])
    print(evaluate_spans(notes, [tagging.spans for tagging in found]), flush=True)
    speed(tagger, "\n".join(note.text for note in notes if note.source == "cardiology"))


if __name__ == "__main__":
    main(*sys.argv[1:])
