"""Scoring, tagging and training on a CUDA card: `python -m benchmarks.gpu [FOLDER]`.

With a folder that holds xlm-roberta-large's config and tokenizer, random weights are drawn into it.
Times hold for those, but which posts would leave early does not, so no post ever does here.
"""

import random
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModel

from ade_core import Classifier, Tagger
from ade_core.bundle import Bundle
from ade_core.manifest import ExitRule
from ade_core.posts import Post
from ade_core.tagging.bundle import TaggerBundle
from ade_core.windows import batches, tidy
from benchmarks import tagger
from benchmarks.contenders import LONGEST, StockFold
from benchmarks.speed import one_post
from benchmarks.timing import seconds
from trainer.corpus import own_files, own_posts
from trainer.data import load_data
from trainer.recipe import load_recipe
from trainer.stages import train

_POSTS_FOR_A = 2000
_FIRST_STEP, _LAST_STEP = 10, 60


def _on_backbone(bundle: Any, backbone: str, **changes: object) -> Any:
    model = bundle.manifest.model.model_copy(update={"backbone": backbone})
    return replace(bundle, manifest=bundle.manifest.model_copy(update={"model": model, **changes}))


def _report(name: str, rate: float) -> None:
    memory = torch.cuda.max_memory_allocated() / 1e9
    print(f"{name}: {rate:,.0f} posts a second, {memory:.1f} GB", flush=True)
    torch.cuda.reset_peak_memory_stats()


def ours(bundle: Bundle, posts: list[Post]) -> None:
    texts, classifier = [post.text for post in posts], Classifier.load(bundle)
    close = np.mean([bool(p.fold_probabilities) for p in classifier.predict(texts[::10])])
    print(f"Every fold runs on {close:.1%} of the posts.")
    _report("Ours, languages given", len(posts) / seconds(classifier.predict, posts))
    _report("Ours, languages detected", len(posts) / seconds(classifier.predict, texts))
    print(one_post(classifier, texts))
    classifier = Classifier.load(bundle, every_fold=True)
    _report("Ours, every fold", len(posts) / seconds(classifier.predict, posts))


@torch.no_grad()
def stock(bundle: Bundle, texts: list[str]) -> None:
    fold = StockFold(bundle).cuda()

    def run(inputs: Any) -> list[float]:
        return list(fold(**{name: value.cuda() for name, value in inputs.items()})[0].tolist())

    def by_length(tokens: int) -> None:
        ids = fold.tokenizer(list(map(tidy, texts)), truncation=True, max_length=LONGEST).input_ids
        for batch in batches(list(map(len, ids)), tokens):
            padded = fold.tokenizer.pad({"input_ids": [ids[index] for index in batch]})
            run({name: torch.from_numpy(np.array(rows)) for name, rows in padded.items()})

    run(fold.encode(texts[:8]))
    _report("A, five folds in float32", fold.published_rate(run, texts[:_POSTS_FOR_A]))
    fold.to(torch.bfloat16)
    taken = min(seconds(by_length, tokens) for tokens in (8192, 16384, 16384, 32768))
    _report("B, one fold in bfloat16, sorted by length", len(texts) / taken)


class _Enough(Exception):
    pass


def training(preset: str, backbone: str) -> None:
    """The first steps of the preset's first job."""
    recipe, times = load_recipe(preset, {"model": {"backbone": backbone}}), []

    def progress(task: str, done: int, total: int) -> None:
        times.append(time.perf_counter())
        if done == _LAST_STEP:
            raise _Enough

    with tempfile.TemporaryDirectory() as scratch, suppress(_Enough):
        train(load_data(own_files(), recipe), recipe, Path(scratch, preset), progress=progress)
    steps, settings = _LAST_STEP - _FIRST_STEP, recipe.optimiser
    posts = steps * settings.batch_size * settings.accumulation
    _report(f"Training {preset}", posts / (times[-1] - times[-1 - steps]))


def main(folder: str | None = None) -> None:
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    bundle, posts = Bundle.load(), own_posts()
    random.Random(0).shuffle(posts)
    if folder and not Path(folder, "model.safetensors").exists():
        AutoModel.from_config(AutoConfig.from_pretrained(folder)).save_pretrained(folder)
    backbone, texts = folder or bundle.manifest.model.backbone, [post.text for post in posts]
    bundle = _on_backbone(
        bundle,
        backbone,
        exit_rules=[ExitRule(margin=1e3, shift=0)] * len(bundle.manifest.exit_rules),
    )
    ours(bundle, posts)
    stock(bundle, texts)
    english = "\n".join(post.text for post in posts if post.language == "en")
    tagger.speed(Tagger.load(_on_backbone(TaggerBundle.load(), backbone)), english)
    for preset in ("default", "paper"):
        training(preset, backbone)


if __name__ == "__main__":
    main(*sys.argv[1:])
