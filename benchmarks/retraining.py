"""What reviewing buys: `python -m benchmarks.retraining DATA_FOLDER [time] [curve]`."""

import os
import random
import sys
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score

from ade_app.retraining import retrain_models
from ade_app.reviewing import import_reviews, queue_posts
from ade_core import Classifier, home
from ade_core.bundle import Bundle
from ade_core.comparison import COLUMNS
from ade_core.evaluation import evaluate
from ade_core.prediction import labelled_scores
from ade_core.report import markdown_table
from ade_core.tables import Table, write_table
from benchmarks.ablation import SMALL_BACKBONE
from benchmarks.corpora import HERE, corpus
from benchmarks.speed import stream
from benchmarks.timing import seconds
from storage import queues
from storage.database import Database
from storage.tables import Review
from trainer.data import load_data
from trainer.recipe import load_recipe
from trainer.stages import train

REVIEWS = (100, 200, 400)
QUEUES = ("uncertain", "audit")
_SMALL = {
    "folds": 2,
    "model": {"backbone": SMALL_BACKBONE, "depth": 1},
    "stage1": {"epochs": 1, "learning_rate": 1e-3},
    "stage2": {"max_posts": 400},
    "calibration": {"share": 0.06},
}


def review(database: Database, queue: str, labels: Mapping[str, int | None], count: int) -> None:
    """The corpus's labels stand in for a reviewer."""
    desk = queues.choose(database, "corpus", queue, None, None)
    for _ in range(count):
        assert desk.card is not None
        post, key = desk.card.post, uuid.uuid4().hex
        row = Review(key=key, post_id=post.id, reviewer="corpus", action="review", queue=queue)
        row.label = labels[post.text]
        desk = queues.answer(database, row)


def time_retraining(folder: Path) -> None:
    """The shipped bundle, on real Persian questions, which it has never seen."""
    posts = [*corpus(folder, "real_fa", "dev"), *corpus(folder, "real_fa", "test")]
    posts = random.Random(0).sample(posts, 500)
    columns = {name: [getattr(p, name) for p in posts] for name in ("text", "language", "label")}
    write_table(Table("", columns, range(500)), file := home.make_home() / "reviews.csv")
    import_reviews(database := Database(), file, "model-labelled")
    started = time.monotonic()
    [made] = retrain_models(database, Bundle.load(), home.active_bundle("tagger"))
    assert made.comparison is not None
    print(f"500 reviews of {np.mean([len(p.text) for p in posts]):.0f} characters on average:")
    print(f"{time.monotonic() - started:.0f} s\n{markdown_table(COLUMNS, made.comparison.rows)}")
    retrained = Classifier.load(home.bundle_path(made.name))
    texts = [post.text for post in stream(folder)]
    print(f"It then scores {len(texts) / seconds(retrained.predict, texts):.1f} posts a second.")


def _without_russian_tweets(folder: Path, scratch: Path) -> Bundle:
    rng, recipe = random.Random(0), load_recipe("default", _SMALL)
    posts = rng.sample(corpus(folder, "own", "train"), 3500) + corpus(folder, "own", "dev")
    posts += rng.sample(corpus(folder, "psytar", "train"), 1000)
    names = "text", "language", "label", "split"
    columns = {name: [getattr(post, name) for post in posts] for name in names}
    write_table(Table("", columns, range(len(posts))), file := scratch / "posts.csv")
    return train(load_data([file], recipe), recipe, scratch / "start")


def _plot(curves: Mapping[str, Sequence[float]], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.subplots()
    for (queue, f1), style in zip(curves.items(), ("o-", "s--"), strict=True):
        axes.plot((0, *REVIEWS), f1, style, label=queues.QUEUES[queue])
    axes.set(xlabel="Reviews", ylabel="Test F1 on RuADReCT")
    axes.legend()
    figure.savefig(file)


def learning_curves(folder: Path, scratch: Path) -> None:
    start = Classifier.load(_without_russian_tweets(folder, scratch))
    pool = random.Random(0).sample(corpus(folder, "ruadrect", "train"), 3000)
    answers, labels = start.predict(pool), {post.text: post.label for post in pool}
    tests = corpus(folder, "ruadrect", "test"), corpus(folder, "own", "test")

    def figures(classifier: Classifier) -> tuple[float, float, dict[str, float]]:
        tweets, own = (labelled_scores(posts, classifier.predict(posts)) for posts in tests)
        calibration = classifier.bundle.calibration
        first, second = evaluate(tweets, calibration), evaluate(own, calibration, share=0.06)
        others = {code: f.f1.value for code, f in second.languages.items() if code != "ru"}
        return first.pooled.f1.value, average_precision_score(tweets.labels, tweets.odds), others

    f1, precision, before = figures(start)
    curves, rows = (
        {queue: [f1] for queue in QUEUES},
        [["none", 0, f"{f1:.3f}", f"{precision:.3f}", "", ""]],
    )
    for queue in QUEUES:
        random.seed(0)
        database = Database(scratch / f"{queue}.db")
        queue_posts(database, "tweets", pool, answers, start.bundle)
        for done, count in zip((0, *REVIEWS), REVIEWS, strict=False):
            review(database, queue, labels, count - done)
            [made] = retrain_models(database, start.bundle, home.active_bundle("tagger"))
            f1, precision, after = figures(Classifier.load(home.bundle_path(made.name)))
            changes = [after[code] - before[code] for code in before]
            curves[queue].append(f1)
            rows.append(
                [
                    queue,
                    count,
                    *(f"{x:.3f}" for x in (f1, precision, np.mean(changes), min(changes))),
                ]
            )
            print(*rows[-1], flush=True)
    print(
        markdown_table(
            ("Queue", "Reviews", "F1", "Average precision", "Others, mean", "Others, worst"), rows
        )
    )
    _plot(curves, HERE.parent / "docs" / "reviews.png")


def main(folder: str, *parts: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ADE_HOME"] = scratch
        if "time" in parts or not parts:
            time_retraining(Path(folder))
        if "curve" in parts or not parts:
            learning_curves(Path(folder), Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
