"""Training a classifier: tokenised posts, the trunk's output for them, and the loop's task."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn

from ade_core import metrics
from ade_core.metrics import Array
from ade_core.network import Network, Weights
from ade_core.posts import Post
from ade_core.windows import Reader, Reading, batches
from trainer import losses
from trainer.recipe import DataSettings, Recipe, Stage

CACHE_BYTES = 4 * 2**30


@dataclass(frozen=True)
class Example:
    reading: Reading
    label: int
    draws: float  # how often it comes up in an epoch, on average


def make_examples(posts: Sequence[Post], reader: Reader, settings: DataSettings) -> list[Example]:
    return [
        Example(
            reading,
            int(post.label == 1),
            settings.source_weights.get(post.metadata.get("source", ""), 1)
            * (settings.positive_weight if post.label else 1),
        )
        for post, reading in zip(posts, reader.read(posts), strict=True)
    ]


class Trunk:
    """The layers that a stage leaves frozen. Their output is kept while there is room for it."""

    def __init__(
        self, network: Network, depth: int, kept: dict[Reading, Tensor] | None = None
    ) -> None:
        self.network, self.depth = network, depth
        self._kept = {} if kept is None else kept
        self._room = CACHE_BYTES

    @torch.no_grad()
    def states(self, readings: Sequence[Reading]) -> Tensor:
        if self.depth == 0:
            # Nothing to save here, and the embeddings keep their dropout.
            return self.network.trunk(readings, 0)
        found = {reading: self._kept[reading] for reading in readings if reading in self._kept}
        if new := [reading for reading in dict.fromkeys(readings) if reading not in found]:
            training = self.network.training
            computed = self.network.eval().trunk(new, self.depth).cpu()
            self.network.train(training)
            found.update(zip(new, computed.split([reading.tokens for reading in new]), strict=True))
            if computed.nbytes <= self._room:
                self._room -= computed.nbytes
                self._kept.update(found)
        return torch.cat([found[reading] for reading in readings]).to(self.network.device.kind)

    @torch.no_grad()
    def score(self, examples: Sequence[Example]) -> Array:
        """Log-odds from the weights that the network holds now."""
        network, readings = self.network.eval(), [example.reading for example in examples]
        odds = np.zeros(len(readings))
        for batch in batches([reading.tokens for reading in readings], network.device.batch_tokens):
            chosen = [readings[index] for index in batch]
            odds[batch] = network(chosen, self.states(chosen), self.depth)[0].cpu().numpy()
        return odds


class Classifying:
    """The classifier's task for the training loop: all that lies above the trunk learns."""

    def __init__(
        self,
        trunk: Trunk,
        examples: Sequence[Example],
        dev: Sequence[Example],
        recipe: Recipe,
        stage: Stage,
    ) -> None:
        self._trunk, self._examples, self._dev = trunk, examples, dev
        self._recipe, self._stage = recipe, stage
        self.network: Any = trunk.network
        self.draws: Sequence[float] = [example.draws for example in examples]

    def begin(self, start: Weights | None) -> dict[str, nn.Parameter]:
        if start is None:
            self.network.reset(self._trunk.depth)
        else:
            self.network.put(start)
        return self._trunk.network.above(self._trunk.depth)

    def loss(self, examples: Sequence[int]) -> tuple[Tensor, list[tuple[float, int]]]:
        settings, trunk = self._recipe.loss, self._trunk
        readings = [self._examples[index].reading for index in examples]
        given = [self._examples[index].label for index in examples]
        estimates, *reached = self.network.past_exits(readings, trunk.states(readings), trunk.depth)
        odds, pooled = self.network(readings, *reached)
        labels = odds.new_tensor(given)
        loss = losses.focal(odds, labels, settings.focal_gamma)
        if settings.r_drop_weight:
            again, _ = self.network(readings, trunk.states(readings), trunk.depth)
            loss = (loss + losses.focal(again, labels, settings.focal_gamma)) / 2
            loss = loss + settings.r_drop_weight * losses.r_drop(odds, again)
        if settings.contrastive_weight:
            pull = losses.contrastive(pooled, labels, settings.contrastive_temperature)
            loss = loss + settings.contrastive_weight * pull
        for estimate in estimates:
            loss = loss + settings.exit_weight * losses.distilled(estimate, odds)
        return loss, list(zip(odds.tolist(), given, strict=True))

    def judge(self) -> tuple[float, float]:
        odds = self._trunk.score(self._dev)
        if not np.isfinite(odds).all():
            return math.nan, math.nan
        labels = np.array([example.label for example in self._dev])
        languages = np.array([example.reading.language for example in self._dev])
        weights = metrics.share_weights(labels, languages, self._recipe.calibration.share)
        if self._stage.tune_threshold:
            _, f1 = metrics.best_threshold(odds, labels, weights, languages)
        else:
            f1 = float(metrics.macro_f1_at(np.zeros(1), odds, labels, weights, languages)[0])
        return f1, float(roc_auc_score(labels, odds))
