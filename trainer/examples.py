"""What the training loop consumes: tokenised posts, and the trunk's output for them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ade_core.metrics import Array
from ade_core.network import Network
from ade_core.posts import Post
from ade_core.windows import Reader, Reading, batches
from trainer.recipe import DataSettings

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
        for batch in batches(readings, network.device.batch_tokens):
            chosen = [readings[index] for index in batch]
            odds[batch] = network(chosen, self.states(chosen), self.depth)[0].cpu().numpy()
        return odds
