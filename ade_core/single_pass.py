"""The quick way through a classifier."""

import copy
from collections.abc import Sequence
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from ade_core.encoder.backbone import merged
from ade_core.encoder.int8_layers import in_int8
from ade_core.encoder.packed import through
from ade_core.manifest import ExitRule
from ade_core.network import Network, window_lengths
from ade_core.windows import Reading


class SinglePass:
    """The fold that a network holds now, with its adapters merged in, in the quickest arithmetic.

    It changes nothing as it runs, so any number of threads may call it.
    """

    def __init__(
        self, network: Network, sample: Sequence[Reading], rules: Sequence[ExitRule], origin: object
    ) -> None:
        """`origin` stands for the fold's weights in the cache."""
        self._network, self._head = network, copy.deepcopy(network.head)
        self._exits = list(zip(network.layers.exits, rules, strict=False))
        layers = network.encoder.layers
        if network.device.int8:
            layers = in_int8(layers, network.trunk(sample, 0), window_lengths(sample), origin)
        self._layers = list(map(merged, layers))

    def _climb(self, readings: Sequence[Reading], states: Tensor, layers: slice) -> Tensor:
        with self._network.device.autocast():
            return through(self._layers[layers], states, window_lengths(readings))

    def __call__(self, posts: Sequence[tuple[Reading, float]]) -> Tensor:
        """Log-odds, for posts paired with the log-odds at which their verdicts turn."""
        network, readings = self._network, [reading for reading, _ in posts]
        deciding = np.array([odds for _, odds in posts])
        odds, left = torch.zeros(len(posts)), list(range(len(posts)))
        states, depth = network.trunk(readings, 0), 0
        for layer, rule in self._exits:
            states, depth = self._climb(readings, states, slice(depth, layer)), layer
            estimates = network.estimate(layer, readings, states).cpu()
            odds[left] = estimates + rule.shift
            staying = ~(estimates.numpy() < deciding[left] - rule.margin)
            if not staying.any():
                return odds
            states = states[torch.from_numpy(staying.repeat([r.tokens for r in readings]))]
            left = list(compress(left, staying))
            readings = [posts[place][0] for place in left]
        states = self._climb(readings, states, slice(depth, None))
        odds[left] = network.conclude(self._head, readings, states)[0].cpu()
        return odds
