"""A tiny encoder, and posts simple enough for it to learn in seconds."""

import csv
import json
import random
import re
import sys
from pathlib import Path

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
from transformers import PreTrainedTokenizerFast, XLMRobertaConfig, XLMRobertaModel

from ade_core.tables import ReadOptions
from ade_core.tagging.files import read_notes
from trainer.data import load_data
from trainer.recipe import load_recipe, load_tagger_recipe
from trainer.stages import train
from trainer.tagging.data import arrange
from trainer.tagging.stages import train_tagger

DRUGS = ["aspirin", "metformin", "sertraline", "ramipril", "ibuprofen", "warfarin"]
PHRASES = {
    "en": (
        ["{} gave me a rash", "{} made me dizzy", "{} gave me cramps"],
        ["{} works well", "I bought {} today", "the doctor mentioned {}"],
        ["hello everyone", "thanks for reading", "the weather is nice", "see you next week"],
    ),
    "de": (
        ["von {} bekam ich Ausschlag", "{} macht mich schwindlig", "von {} bekam ich Krämpfe"],
        ["{} hilft sehr gut", "ich habe {} gekauft", "die Ärztin empfiehlt {}"],
        ["hallo zusammen", "danke fürs Lesen", "das Wetter ist schön", "bis nächste Woche"],
    ),
}
ADE = "Hello everyone. Aspirin gave me a rash."
NO_ADE = "Hello everyone. Aspirin works well."
# Changes that fit either preset to the tiny encoder.
QUICK = {
    "folds": 3,
    "model": {"window": 48, "overlap": 8},
    "stage1": {"learning_rate": 5e-3, "min_steps": 80},
    "stage2": {"learning_rate": 3e-3, "epochs": 2},
}


def make_encoder(folder):
    splitter = pre_tokenizers.Whitespace()
    text = " ".join([*DRUGS, *(p for kinds in PHRASES.values() for kind in kinds for p in kind)])
    words = {word for word, _ in splitter.pre_tokenize_str(f"{text} . [ ] lang_en lang_de".lower())}
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *sorted(words), "<mask>"]
    tokenizer = Tokenizer(models.WordLevel({t: i for i, t in enumerate(tokens)}, "<unk>"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), splitter
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        cls_token="<s>",
        pad_token="<pad>",
        sep_token="</s>",
        mask_token="<mask>",
        unk_token="<unk>",
    ).save_pretrained(folder)
    torch.manual_seed(0)
    config = XLMRobertaConfig(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=4,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=514,
        initializer_range=0.08,
    )
    XLMRobertaModel(config).save_pretrained(folder)
    return folder


def make_rows(count, seed=0):
    rng, rows = random.Random(seed), {}
    while len(rows) < count:
        language, label = rng.choice(list(PHRASES)), int(rng.random() < 0.35)
        ades, others, chat = PHRASES[language]
        parts = [rng.choice(ades if label else others).format(rng.choice(DRUGS))]
        parts += rng.sample(chat, rng.randint(0, 3))
        rng.shuffle(parts)
        text = ". ".join(parts) + "."
        rows.setdefault(text, {"id": len(rows), "text": text, "language": language, "label": label})
    return list(rows.values())


ENTITIES = {
    "DRUG": "|".join(DRUGS),
    "EFFECT": "a rash|dizzy|cramps|Ausschlag|schwindlig|Krämpfe",
    "DISEASE": "rash|Ausschlag",  # within an EFFECT, so that types overlap
}
QUICK_TAGGER = {
    "model": {"window": 32, "overlap": 8, "depth": 1, "trunk": 0, "head_width": 32},
    "target": {"learning_rate": 8e-3, "min_steps": 120},
}


def spans_in(text):
    found = (
        (label, m) for label, words in ENTITIES.items() for m in re.finditer(words, text, re.I)
    )
    return [{"start": m.start(), "end": m.end(), "label": label} for label, m in found]


def write_notes(path, rows):
    lines = (json.dumps(row | {"spans": spans_in(row["text"])}) + "\n" for row in rows)
    path.write_text("".join(lines))
    return path


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def quick_recipe(encoder, name="default", **changes):
    """A preset, fitted to the tiny encoder, with further changes."""
    return load_recipe(name, QUICK, {"model": {"backbone": str(encoder)}}, changes)


def quick_tagger_recipe(encoder, name="tagger", **changes):
    return load_tagger_recipe(name, QUICK_TAGGER, {"model": {"backbone": str(encoder)}}, changes)


def make_classifier(encoder, posts_file, folder):
    recipe = quick_recipe(encoder, data={"joined": 0.2})
    train(load_data([posts_file], recipe), recipe, folder)
    return folder


def make_tagger(encoder, notes_file, folder):
    recipe = quick_tagger_recipe(encoder)
    train_tagger(arrange(read_notes(notes_file, ReadOptions()), recipe), recipe, folder)
    return folder


if __name__ == "__main__":
    root = Path(sys.argv[1]).resolve()
    encoder = make_encoder(root / "encoder")
    print(
        make_classifier(encoder, write_csv(root / "posts.csv", make_rows(400)), root / "classifier")
    )
    print(make_tagger(encoder, write_notes(root / "notes.jsonl", make_rows(200)), root / "tagger"))
