"""Scoring against the usual ways: `python -m benchmarks.speed DATA_FOLDER`."""

import random
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import f1_score

from ade_core import Classifier, Prediction, metrics
from ade_core.bundle import Bundle
from ade_core.posts import Post
from benchmarks.contenders import LONGEST, StockFold, ways
from benchmarks.corpora import corpus
from benchmarks.timing import seconds
from trainer.corpus import draw, own_posts

# Test posts from each corpus, of which 6% are ADEs.
MIX = {"own": 150, "ruadrect": 100, "psytar": 100, "rudrec": 50, "real_zh": 50, "real_fa": 50}
_POSTS_FOR_A, _SAMPLE_POSTS = 96, 32


def stream(folder: Path) -> list[Post]:
    rng, posts = random.Random(0), []
    for name, count in MIX.items():
        own = list({post.text: post for post in corpus(folder, name, "test")}.values())
        for label, share in ((1, 0.06), (0, 0.94)):
            posts += rng.sample([p for p in own if p.label == label], round(count * share))
    rng.shuffle(posts)
    return posts


@torch.no_grad()
def contenders(bundle: Bundle, texts: list[str], exact: Sequence[Prediction], ours: float) -> None:
    def report(name: str, rate: float, more: str = "") -> None:
        print(
            f"{name}: {rate:.2f} posts a second; ours is {ours / rate:.1f} times that. {more}",
            flush=True,
        )

    fold = StockFold(bundle)
    fold(**fold.encode(texts[:2]))
    published = fold.published_rate(lambda inputs: fold(**inputs), texts[:_POSTS_FOR_A])
    report("A, five folds in float32", published)

    uncut = fold.lengths(texts) < LONGEST
    right = np.array([p.fold_odds[0] for p in exact])[uncut]
    deciding = bundle.calibration.deciding_odds(np.array([p.language for p in exact]))[uncut]
    for name, run in ways(fold, [post.text for post in draw(own_posts(), "train", _SAMPLE_POSTS)]):
        run(fold.encode(texts[:2]))
        started = time.perf_counter()
        odds = fold.by_length(run, texts)[uncut]
        rate = len(texts) / (time.perf_counter() - started)
        error, f1 = (
            np.sqrt(np.mean((odds - right) ** 2)),
            f1_score(right >= deciding, odds >= deciding),
        )
        report(f"B, {name}", rate, f"Error in the log-odds {error:.2f}, F1 of the labels {f1:.3f}.")


def one_post(classifier: Classifier, texts: list[str]) -> str:
    def percentiles(waits: list[float]) -> str:
        return "median {:.0f} ms, p95 {:.0f} ms".format(*np.percentile(waits, [50, 95]) * 1000)

    alone = [seconds(classifier.predict, [text]) for text in texts[:150]]
    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(classifier.predict, texts)
        beside = [seconds(classifier.predict, [text]) for text in texts if not batch.done()]
    return f"One post: {percentiles(alone)}; beside a batch: {percentiles(beside)}"


def agreement(
    posts: Sequence[Post], quick: Sequence[Prediction], exact: Sequence[Prediction]
) -> str:
    truth = np.array([post.label for post in posts])
    ours, theirs = (np.array([p.label for p in side]) for side in (quick, exact))

    errors = [
        metrics.calibration_error(
            np.array([p.probability for p in side]), truth, np.ones(len(truth))
        )
        for side in (quick, exact)
    ]
    return (
        f"Against exact: F1 of the labels {f1_score(theirs, ours):.3f}, with "
        f"{(theirs > ours).sum()} of {theirs.sum()} ADEs lost. "
        f"Test F1 {f1_score(truth, ours):.3f} and {f1_score(truth, theirs):.3f}; "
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
    print(f"Ours: {rate:.1f} posts a second", flush=True)
    print(one_post(classifier, texts), flush=True)
    exact = Classifier.load(exact=True).predict(texts)
    print(agreement(posts, answers, exact), flush=True)
    contenders(classifier.bundle, texts, exact, rate)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
