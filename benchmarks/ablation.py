"""What each part of training is worth: `python -m benchmarks.ablation DATA_FOLDER small|large`.

Each variant is one epoch of stage 1 on the same small sample: on a small encoder or on the real
one. Finished ones are kept in results/ and not run again.
"""

import json
import random
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline
from torch import Tensor

from ade_core.device import pick_device
from ade_core.encoder.backbone import count_layers
from ade_core.hub import fetch_backbone
from ade_core.metrics import Array
from ade_core.network import Network
from ade_core.posts import Post, table_posts
from ade_core.progress import silent
from ade_core.tables import ReadOptions, read_table
from ade_core.windows import Reader, Reading
from benchmarks.corpora import corpus
from benchmarks.variants import run_variants
from trainer.data import Data
from trainer.examples import Classifying, Trunk, make_examples
from trainer.loop import Job, run_job
from trainer.recipe import load_recipe
from trainer.stages import stage1_posts

SMALL_BACKBONE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SIZES: dict[str, Mapping[str, Any]] = {
    "small": {"model": {"backbone": SMALL_BACKBONE}, "stage1": {"learning_rate": 1e-3}},
    "large": {},
}
# How many ADE posts and others come from each corpus.
TRAIN = {"own": (400, 800), "psytar": (200, 300), "ruadrect": (150, 350), "rudrec": (60, 140)}
DEV = {
    "psytar": (120, 180),
    "ruadrect": (133, 300),
    "rudrec": (34, 150),
    "real_fa": (86, 150),
    "own": (120, 240),
}
# Short posts give the most steps for the time.
LONGEST_TRAINING_POST = 200
SHORT_RUN = {"model": {"exits": []}, "stage1": {"epochs": 1, "min_steps": 0}}
SETTINGS: dict[str, Mapping[str, Any]] = {
    "another seed": {"seed": 2},
    "deeper": {"model": {"depth": 0.875}},
    "two epochs": {"stage1": {"epochs": 2}},
    "focal loss": {"loss": {"focal_gamma": 2}},
    "contrastive loss": {"loss": {"contrastive_weight": 0.2}},
    "R-Drop": {"loss": {"r_drop_weight": 1}, "model": {"encoder_dropout": 0.1}},
    "no joined posts": {"data": {"joined": 0}},
    "model-written posts twice": {"data": {"source_weights": {"model_written": 2}}},
}
# All variants have the same trunk, so each post goes through it once.
_TRUNK_OUTPUT: dict[Reading, Tensor] = {}
type Scorer = Callable[[Sequence[Post]], Array]


def sample(folder: Path, sizes: Mapping[str, tuple[int, int]], split: str) -> dict[str, list[Post]]:
    rng = random.Random(0)
    chosen: dict[str, list[Post]] = defaultdict(list)
    for name, counts in sizes.items():
        posts = corpus(folder, name, split)
        if split == "train":
            posts = [post for post in posts if len(post.text) <= LONGEST_TRAINING_POST]
        for label, count in zip((1, 0), counts, strict=True):
            chosen[name] += rng.sample([post for post in posts if post.label == label], count)
    return chosen


def train(posts: list[Post], check: list[Post], *changes: Mapping[str, Any]) -> Scorer:
    recipe = load_recipe("default", SHORT_RUN, *changes)
    backbone = fetch_backbone(recipe.model.backbone)
    layers = recipe.layers(count_layers(backbone))
    trunk = Trunk(
        Network(backbone, recipe.model, layers, [], pick_device()), layers.bare, _TRUNK_OUTPUT
    )
    reader = Reader(backbone, recipe.model)
    examples = make_examples(stage1_posts(Data(posts, [], [], []), recipe), reader, recipe.data)
    with tempfile.TemporaryDirectory() as work:
        dev = make_examples(check, reader, recipe.data)
        task = Classifying(trunk, examples, dev, recipe, recipe.stage1)
        if run_job(
            Job("Stage 1", 0, recipe.stage1, task, None), recipe, Path(work), silent
        ).attempt:
            print("This variant had to start again.")
    return lambda others: trunk.score(make_examples(others, reader, recipe.data))


def character_ngrams(posts: Sequence[Post]) -> Scorer:
    model = make_pipeline(
        TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 5), min_df=2, sublinear_tf=True),
        LogisticRegression(C=10, class_weight="balanced", max_iter=1000),
    ).fit([post.text for post in posts], [post.label for post in posts])
    return lambda others: np.asarray(model.decision_function([post.text for post in others]))


def swap_drugs(posts: Sequence[Post]) -> list[Post]:
    """Copies of the posts that mark a drug, with another drug of their language in its place."""
    rng, names, marked = random.Random(0), defaultdict(list), []
    for post in posts:
        spans = json.loads(post.metadata.get("spans", "[]"))
        if drugs := [slice(s["start"], s["end"]) for s in spans if s["label"] == "DRUG"]:
            names[post.language].append(post.text[drugs[0]])
            marked.append((post, post.text[drugs[0]]))
    return [
        replace(p, text=p.text.replace(old, rng.choice(names[p.language]))) for p, old in marked
    ]


def self_labelled(folder: Path, teacher: Scorer) -> list[Post]:
    """Real Chinese and Japanese posts that the teacher is sure of, with its labels."""
    rng, posts = random.Random(0), []
    for language in ("zh", "ja"):
        table = read_table(folder / "unlabelled" / f"{language}.csv", ReadOptions())
        held = {p.text for s in ("dev", "test") for p in corpus(folder, f"real_{language}", s)}
        posts += rng.sample([p for p in table_posts(table, "text") if p.text not in held], 250)
    scored = zip(posts, teacher(posts), strict=True)
    return [replace(post, label=int(odds > 0)) for post, odds in scored if abs(odds) > 1]


def main(folder: Path, size: str) -> None:
    parts, dev = sample(folder, TRAIN, "train"), sample(folder, DEV, "dev")
    posts = [post for part in parts.values() for post in part]
    base = SIZES[size]

    def more(name: str, ades: int, others: int) -> list[Post]:
        return posts + sample(folder, {name: (ades, others)}, "train")[name]

    def precisions(score: Scorer) -> dict[str, float]:
        return {
            name: average_precision_score([p.label for p in own], score(own))
            for name, own in dev.items()
        }

    def run(given: list[Post], changes: Mapping[str, Any]) -> dict[str, float]:
        return precisions(train(given, dev["psytar"], base, changes))

    def self_trained() -> dict[str, float]:
        return run(posts + self_labelled(folder, train(posts, dev["psytar"], base)), {})

    variants: dict[str, Callable[[], Mapping[str, float]]] = {
        "default": partial(run, posts, {}),
        **{name: partial(run, posts, changes) for name, changes in SETTINGS.items()},
        "no model-written posts": lambda: run(posts[len(parts["own"]) :], {}),
        "no real posts": lambda: run(parts["own"], {}),
        "with case reports": lambda: run(more("ade_corpus_v2", 150, 350), {}),
        "with model-labelled posts": lambda: run(more("real_zh", 25, 300), {}),
        "with swapped drug names": lambda: run(posts + swap_drugs(posts)[::2], {}),
        "self-training": self_trained,
        "character n-grams": lambda: precisions(character_ngrams(posts)),
    }
    run_variants(f"ablation_{size}", variants)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
