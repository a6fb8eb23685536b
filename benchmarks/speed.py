"""Scoring against the usual ways: `python -m benchmarks.speed DATA_FOLDER`.

The contenders' weights are untrained, which does not change their time.
"""

import os
import random
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from ade_core import Classifier, Prediction, metrics
from ade_core.posts import Post
from ade_core.windows import batches
from benchmarks.corpora import corpus
from benchmarks.timing import seconds

BACKBONE = "FacebookAI/xlm-roberta-large"
# Test posts from each corpus, of which 6% are ADEs.
MIX = {"own": 150, "ruadrect": 100, "psytar": 100, "rudrec": 50, "real_zh": 50, "real_fa": 50}
_POSTS_FOR_A = 96


def stream(folder: Path) -> list[Post]:
    rng, posts = random.Random(0), []
    for name, count in MIX.items():
        own = list({post.text: post for post in corpus(folder, name, "test")}.values())
        for label, share in ((1, 0.06), (0, 0.94)):
            posts += rng.sample([p for p in own if p.label == label], round(count * share))
    rng.shuffle(posts)
    return posts


@torch.inference_mode()
def contenders(texts: list[str]) -> dict[str, float]:
    """Posts a second."""
    os.environ["CI"] = "true"  # OpenVINO then sends no usage data
    import openvino

    tokenizer = AutoTokenizer.from_pretrained(BACKBONE)
    model = AutoModelForSequenceClassification.from_pretrained(BACKBONE, return_dict=False)

    def encode(part: Sequence[str]) -> dict[str, Any]:
        options = {"truncation": True, "max_length": 256, "padding": True, "return_tensors": "pt"}
        return dict(tokenizer(part, **options))

    def in_order() -> None:
        for start in range(0, _POSTS_FOR_A, 8):
            model(**encode(texts[start : start + 8]))

    def by_length(run: Callable[[dict[str, Any]], object]) -> None:
        lengths = list(map(len, tokenizer(texts, truncation=True, max_length=256).input_ids))
        for batch in batches(lengths, 1024):
            run(encode([texts[index] for index in batch]))

    model(**encode(texts[:2]))
    rates = {"A: five folds, float32": _POSTS_FOR_A / (5 * seconds(in_order))}
    converted = openvino.convert_model(model, example_input=encode(texts[:2]))
    compiled = openvino.compile_model(converted, "CPU")
    precision = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
    compiled(encode(texts[:2]))
    rates[f"B: OpenVINO, {precision}"] = len(texts) / seconds(by_length, compiled)
    if torch.cpu.get_capabilities().get("avx512_bf16"):
        model.to(torch.bfloat16)
    rates[f"B: {model.dtype}"] = len(texts) / seconds(by_length, lambda inputs: model(**inputs))
    return rates


def agreement(
    posts: Sequence[Post], quick: Sequence[Prediction], exact: Sequence[Prediction]
) -> str:
    truth = np.array([post.label for post in posts])
    ours, theirs = (np.array([p.label for p in side]) for side in (quick, exact))

    def f1(labels: Any, verdicts: Any) -> float:
        counts = np.bincount(metrics.cells(labels, verdicts), minlength=4)
        return float(metrics.precision_recall_f1(counts)[2])

    errors = [
        metrics.calibration_error(
            np.array([p.probability for p in side]), truth, np.ones(len(truth))
        )
        for side in (quick, exact)
    ]
    return (
        f"Against exact: F1 of the labels {f1(theirs, ours):.3f}, with {(theirs > ours).sum()} of "
        f"{theirs.sum()} ADEs lost. Test F1 {f1(truth, ours):.3f} and {f1(truth, theirs):.3f}; "
        f"calibration error {errors[0]:.4f} and {errors[1]:.4f}. Every fold ran on "
        f"{np.mean([bool(p.fold_probabilities) for p in quick]):.1%} of the posts."
    )


def main(folder: Path) -> None:
    found = torch.cpu.get_capabilities()
    print(
        found.get("cpu_name"), *(n for n in ("avx2", "avx512_vnni", "avx512_bf16") if found.get(n))
    )
    posts, classifier = stream(folder), Classifier.load()
    texts, answers = [post.text for post in posts], list[Prediction]()
    classifier.predict(texts[:2])
    rate = len(texts) / seconds(lambda: answers.extend(classifier.predict(texts)))
    waits = [seconds(classifier.predict, [text]) for text in texts[:150]]
    median, high = np.percentile(waits, [50, 95]) * 1000
    print(f"Ours: {rate:.1f} posts a second; one post: median {median:.0f} ms, p95 {high:.0f} ms")
    for name, theirs in contenders(texts).items():
        print(
            f"{name}: {theirs:.2f} posts a second; ours is {rate / theirs:.1f} times that",
            flush=True,
        )
    print(agreement(posts, answers, Classifier.load(exact=True).predict(texts)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
