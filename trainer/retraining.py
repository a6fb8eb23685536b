"""More of stage 2, on reviewed posts, without losing what the classifier knew."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from ade_core.bundle import Bundle
from ade_core.bundle_folder import checksum
from ade_core.calibration import adjusted
from ade_core.device import pick_device
from ade_core.errors import UserError
from ade_core.evaluation import evaluate
from ade_core.exits import widened_rules
from ade_core.hub import fetch_backbone
from ade_core.language import UNKNOWN
from ade_core.manifest import ExitRule, Manifest, Source, fold_weights
from ade_core.metrics import Array
from ade_core.network import Network, Weights, stored
from ade_core.posts import Post
from ade_core.progress import Progress, silent
from ade_core.scores import Scores
from ade_core.text import text_draw
from ade_core.windows import Reader
from trainer.corpus import draw, own_posts
from trainer.examples import Example, Trunk
from trainer.loop import Job, run_job
from trainer.recipe import BaseRecipe, OptimiserSettings, Schedule
from trainer.splits import apart_from

FEWEST_POSTS = 10
LEARNING_RATE = 3e-4
_RECIPE = BaseRecipe(
    seed=42,
    optimiser=OptimiserSettings(
        weight_decay=0.01, beta2=0.98, warm_up=0.1, batch_size=16, max_gradient_norm=1
    ),
)
# A fold goes over the reviews up to this often, as far as its budget of tokens reaches.
_MOST_PASSES, _FOLD_TOKENS = 4, 100_000
_FEWEST_REPLAYED, _DEV_POSTS = 100, 300
_RETRAINED = (
    "It was retrained on reviews. The figures below are on those reviews, each scored by the "
    "fold that had not learnt it, and on a sample of the project's model-written dev posts."
)


class _Relearning:
    """Reviews teach their labels; replayed posts teach the fold its own earlier odds.

    The loss is on calibrated odds. Raw odds are set for the training data's share of ADEs, and
    teaching them the reviews' share would have the calibration correct for it a second time.
    """

    def __init__(
        self, trunk: Trunk, bundle: Bundle, reviews: Sequence[Example], replay: Sequence[Example]
    ) -> None:
        """The network must hold the fold as it was."""
        self._trunk, self._reviews = trunk, len(reviews)
        self._examples = examples = [*reviews, *replay]
        self._targets = np.concatenate([[review.label for review in reviews], trunk.score(replay)])
        scales = [bundle.calibration.scale(example.reading.language) for example in examples]
        self._scales = np.array([(scale.temperature, scale.bias) for scale in scales])
        self.network: Any = trunk.network
        self.draws: Sequence[float] = [example.draws for example in examples]

    def begin(self, start: Weights | None) -> dict[str, nn.Parameter]:
        self.network.put(start)
        return self._trunk.network.above(self._trunk.depth)

    def loss(self, examples: Sequence[int]) -> tuple[Tensor, list[tuple[float, int]]]:
        readings = [self._examples[index].reading for index in examples]
        odds, _ = self.network(readings, self._trunk.states(readings), self._trunk.depth)
        temperatures, biases = odds.new_tensor(self._scales[examples]).T
        targets = odds.new_tensor(self._targets[examples])
        replayed = odds.new_tensor(examples) >= self._reviews
        taught = binary_cross_entropy_with_logits(
            odds / temperatures + biases, targets, reduction="none"
        )
        # As steep as cross-entropy ever is. That itself would let low probabilities drift freely.
        kept = ((odds - targets) / temperatures) ** 2 / 8
        return torch.where(replayed, kept, taught).mean(), []

    def judge(self) -> None:
        """There is no epoch to choose, and the held-out reviews judge the result."""


def _scores(posts: Sequence[Post], fold_odds: Array) -> Scores:
    languages = np.array([post.language for post in posts])
    return Scores(
        fold_odds.round(4), np.array([post.label for post in posts]), languages, languages
    )


def _manifest(
    old: Manifest, name: str, files: dict[str, bytes], posts: Sequence[Post], rules: list[ExitRule]
) -> Manifest:
    counts = Counter(post.language for post in posts)
    ades = Counter(post.language for post in posts if post.label)
    sources = [source for source in old.training.sources if source.file != "reviews"] + [
        Source(file="reviews", language=code, posts=count, ades=ades[code])
        for code, count in sorted(counts.items())
    ]
    notices = [*dict.fromkeys([*old.training.notices, _RETRAINED])]
    training = old.training.model_copy(update={"sources": sources, "notices": notices})
    # A language embedding has one row for each language, so such a model can take on no new one.
    known = {*old.languages, *(() if old.model.language_width else counts)} - {UNKNOWN}
    checksums = {file: checksum(content) for file, content in files.items()}
    changes = {"name": name, "checksums": checksums, "languages": sorted(known)}
    return old.model_copy(update={**changes, "training": training, "exit_rules": rules})


def retrain(
    bundle: Bundle,
    posts: Sequence[Post],
    name: str,
    *,
    device: str | None = None,
    progress: Progress = silent,
) -> Bundle:
    """A new bundle that has also learnt `posts`, whose languages must be codes."""
    if len(posts) < FEWEST_POSTS:
        raise UserError(
            f"Retraining needs {FEWEST_POSTS} settled reviews beside the held-out ones, and there "
            f"are {len(posts)}; review some more."
        )
    manifest, chosen = bundle.manifest, pick_device(device)
    backbone = fetch_backbone(manifest.model.backbone, progress)
    network = Network(backbone, manifest.model, manifest.layers, manifest.languages, chosen)
    files = dict(bundle.weights)
    folds = network.load([files[file] for file in manifest.weight_files])
    network.encoder.merge_adapters(range(manifest.layers.shared))
    trunk, reader = Trunk(network, manifest.layers.shared), Reader(backbone, manifest.model)

    corpus = own_posts()
    replayed = apart_from(draw(corpus, "train", max(_FEWEST_REPLAYED, len(posts))), posts)
    dev = draw(corpus, "dev", _DEV_POSTS)
    reviews, replays, checks = (reader.read(part) for part in (posts, replayed, dev))
    # A review's fold follows from its text, so a fold that has not learnt it never will.
    parts = np.array([int(text_draw(post.text) * 2**24) % max(len(folds), 2) for post in posts])
    tokens = 1.5 * sum(reading.tokens for reading in reviews)
    slow = chosen.kind == "cpu" and chosen.precision == torch.float32
    passes = float(np.clip(_FOLD_TOKENS / (3 if slow else 1) / tokens, 1, _MOST_PASSES))
    reviewed = [Example(r, p.label or 0, passes) for r, p in zip(reviews, posts, strict=True)]
    replay = [Example(reading, 0, passes / 2) for reading in replays]
    everything = [*reviews, *replays, *checks]
    for start in range(0, len(everything), 16):
        progress("Reading the posts", start, len(everything))
        trunk.states(everything[start : start + 16])

    unseen, dev_odds = np.full(len(posts), np.nan), []
    with tempfile.TemporaryDirectory() as work:
        for fold, weights in enumerate(folds):
            network.put(weights)
            learnt = [
                example for example, part in zip(reviewed, parts, strict=True) if part != fold
            ]
            task = _Relearning(trunk, bundle, learnt, replay)
            stage = Schedule(learning_rate=LEARNING_RATE, epochs=1)
            job = Job(f"Fold {fold + 1} of {len(folds)}", fold, stage, task, weights)
            files[fold_weights(fold)] = stored(run_job(job, _RECIPE, Path(work), progress).weights)
            unseen[parts == fold] = trunk.score(
                [reviewed[i] for i in np.flatnonzero(parts == fold)]
            )
            dev_odds.append(trunk.score([Example(reading, 0, 0) for reading in checks]))

    odds = np.vstack([np.tile(unseen[:, None], len(folds)), np.transpose(dev_odds)])
    scores, scored = _scores([*posts, *dev], odds), ~np.isnan(odds[:, 0])
    calibration = adjusted(bundle.calibration, scores[scored & (np.arange(len(odds)) < len(posts))])
    evaluation = evaluate(scores[scored], calibration, share=calibration.settings.share)
    # The exits have learnt nothing new, so they must not dismiss what the reviews call an ADE.
    ades = [row for row, post in enumerate(posts) if post.label and manifest.exit_rules]
    deciding = calibration.deciding_odds(scores.languages)[ades, None]
    shortfalls = deciding - network.exit_odds([reviews[row] for row in ades])
    return Bundle(
        _manifest(manifest, name, files, posts, widened_rules(manifest.exit_rules, shortfalls)),
        files,
        scores[scored],
        calibration,
        evaluation.model_copy(update={"tuned": True}),
    )
