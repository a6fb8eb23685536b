"""How good a bundle is on posts that it has not seen.

`python -m benchmarks.quality DATA_FOLDER [BUNDLE]` prints the tables of docs/quality.md.
"""

import json
import random
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from ade_core import Classifier, metrics
from ade_core.evaluation import evaluate
from ade_core.explanation import explain
from ade_core.metrics import Array
from ade_core.posts import Post
from ade_core.prediction import judged_rows, labelled_scores
from ade_core.report import markdown_table
from ade_core.scores import Scores
from benchmarks.ablation import character_ngrams
from benchmarks.corpora import corpus
from trainer.recipe import load_recipe
from trainer.shipped import SHARE, shipped_data

PUBLIC = ("psytar", "ruadrect", "rudrec")
STREAMS = (*PUBLIC, "real_zh", "real_fa", "own", "harder")
LONG_POST_BYTES = 4500  # about 1,000 tokens in each script


class Bench:
    def __init__(self, folder: Path, classifier: Classifier) -> None:
        self.folder, self.classifier = folder, classifier
        self._scored: dict[tuple[str, str], tuple[list[Post], Scores]] = {}

    def scored(self, name: str, split: str) -> tuple[list[Post], Scores]:
        if (name, split) not in self._scored:
            posts = corpus(self.folder, name, split)
            answers = self.classifier.predict(posts)
            readable = [posts[row] for row in judged_rows(posts, answers)]
            self._scored[name, split] = readable, labelled_scores(posts, answers)
        return self._scored[name, split]

    def public_corpora(self) -> str:
        ngrams = character_ngrams(shipped_data(self.folder, load_recipe()).train)
        rows = []
        for name in PUBLIC:
            (dev_posts, dev), (test_posts, test) = (self.scored(name, s) for s in ("dev", "test"))
            folds = zip(dev.fold_odds.T, test.fold_odds.T, strict=True)
            figures = (
                _test_f1(dev, test, dev.odds, test.odds),
                np.mean([_test_f1(dev, test, *odds) for odds in folds]),
                _test_f1(dev, test, ngrams(dev_posts), ngrams(test_posts)),
            )
            rows.append([name, len(test), test.labels.sum(), *(f"{f1:.3f}" for f1 in figures)])
        header = "Corpus", "Posts", "ADEs", "Ensemble", "One fold (mean)", "Character n-grams"
        return markdown_table(header, rows)

    def as_a_stream(self) -> str:
        rows = []
        for name in STREAMS:
            scores = self.scored(name, "test")[1]
            result = evaluate(scores, self.classifier.bundle.calibration, share=SHARE)
            f = result.pooled
            rates = f"{f.precision.value:.2f}", f"{f.recall.value:.2f}"
            rows.append(
                [name, f.posts, f.ades, *rates, result.macro_f1, f"{f.calibration_error:.3f}"]
            )
        header = "Test posts", "Posts", "ADEs", "Precision", "Recall", "F1", "Calibration error"
        return markdown_table(header, rows)

    def default_path(self) -> str:
        """The quick pass against every fold, on all test posts."""
        bundle, parts = self.classifier.bundle, [self.scored(name, "test") for name in STREAMS]
        posts = [post for part, _ in parts for post in part]
        quick = labelled_scores(posts, Classifier.load(bundle).predict(posts))
        full = replace(quick, fold_odds=np.vstack([scores.fold_odds for _, scores in parts]))
        deciding = bundle.calibration.deciding_odds(quick.languages)
        ours, theirs = quick.odds >= deciding, full.odds >= deciding
        rows = [
            [
                name,
                *(v[quick.languages == name].sum() for v in (theirs, theirs > ours, ours > theirs)),
            ]
            for name in np.unique(quick.languages)
        ]
        a, b = (
            evaluate(scores, bundle.calibration, share=SHARE).pooled for scores in (quick, full)
        )
        return (
            f"{markdown_table(('Language', 'Flagged by every fold', 'Lost', 'Added'), rows)}\n\n"
            f"On {len(posts)} posts, by default and by every fold: F1 {a.f1} and {b.f1}; "
            f"calibration error {a.calibration_error:.4f} and {b.calibration_error:.4f}."
        )

    def clear_cases(self) -> str:
        cases = corpus(self.folder, "clear_cases", "test")
        answers = self.classifier.predict([case.text for case in cases])
        right = np.array([c.label == a.label for c, a in zip(cases, answers, strict=True)])
        found = np.mean([c.language == a.language for c, a in zip(cases, answers, strict=True)])
        tables = []
        for title, keys in (
            ("Kind", np.array([case.metadata["kind"] for case in cases])),
            ("Language", np.array([case.language for case in cases])),
        ):
            rows = (
                [k, f"{right[keys == k].sum()} of {sum(keys == k)}"] for k in dict.fromkeys(keys)
            )
            tables.append(markdown_table((title, "Right"), rows))
        return "\n\n".join([f"Right: {right.mean():.1%}. Languages: {found:.1%}.", *tables])

    def long_posts(self) -> str:
        """Test posts with no ADE, strung together, with and without a plain ADE last."""
        rng, posts = random.Random(0), self.scored("own", "test")[0]
        plain = [
            p for p in corpus(self.folder, "clear_cases", "test") if p.metadata["kind"] == "plain"
        ]
        harmless = [p for p in posts if not p.label and p.metadata["kind"] in _HARMLESS]
        fillers = [_string_together(harmless, case.language, rng) for case in plain]
        endings = [f"{filler} {case.text}" for filler, case in zip(fillers, plain, strict=True)]
        alarms, found = (
            sum(a.label == 1 for a in self.classifier.predict(t)) for t in (fillers, endings)
        )
        return (
            f"Of {len(plain)} long posts: {found} found with an ADE last, {alarms} flagged without."
        )

    def reasons(self) -> str:
        posts = [p for p in self.scored("own", "test")[0] if p.label and 150 < len(p.text) < 500]
        hits = []
        for post, answer in zip(posts, self.classifier.predict(posts), strict=True):
            if answer.label and (reason := explain(self.classifier, post.text, answer)):
                spans = json.loads(post.metadata["spans"])
                if effects := [span["start"] for span in spans if span["label"] == "EFFECT"]:
                    hits.append(any(a <= at < b for a, b in reason.spans for at in effects))
        return f"The marked sentences hold a marked effect in {sum(hits)} of {len(hits)} ADE posts."


_HARMLESS = ("offtopic", "mention", "helped", "question", "news")


def _string_together(posts: Sequence[Post], language: str, rng: random.Random) -> str:
    texts, text = [post.text for post in posts if post.language == language], ""
    while len(text.encode()) < LONG_POST_BYTES:
        text += rng.choice(texts) + "\n"
    return text


def _test_f1(dev: Scores, test: Scores, dev_odds: Array, test_odds: Array) -> float:
    threshold, _ = metrics.best_threshold(dev_odds, dev.labels, np.ones(len(dev)), dev.languages)
    return float(f1_score(test.labels, test_odds >= threshold))


def main(folder: str, model: str | None = None) -> None:
    bench = Bench(Path(folder), Classifier.load(model, every_fold=True))
    for part in (
        bench.clear_cases,
        bench.public_corpora,
        bench.as_a_stream,
        bench.default_path,
        bench.long_posts,
        bench.reasons,
    ):
        print(part(), end="\n\n", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
