"""The quick way through a classifier."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ade_core.encoder.packed import in_int8, through
from ade_core.exits import Exits
from ade_core.metrics import Array
from ade_core.network import Network
from ade_core.windows import Reading


def _pooled(states: Tensor, lengths: list[int]) -> Array:
    return torch.stack([part.mean(0) for part in states.float().split(lengths)]).cpu().numpy()


class SinglePass:
    """The fold that a network holds now, with its adapters merged in, in the quickest arithmetic.

    It takes readings of one window each. It changes nothing as it runs, so any number of threads
    may call it.
    """

    def __init__(self, network: Network, sample: Sequence[Reading], exits: Exits) -> None:
        self._network, self._head, self._exits = network, copy.deepcopy(network.head), exits
        self._layers = network.encoder.merged_layers(network.layers.shared)
        if network.device.int8:
            lengths = [len(window) for reading in sample for window in reading.windows]
            self._layers = in_int8(self._layers, network.trunk(sample, 0), lengths)

    def _climb(self, states: Tensor, lengths: list[int], start: int, stop: int | None) -> Tensor:
        with self._network.device.autocast():
            return through(self._layers[start:stop], states, lengths)

    def __call__(self, windows: Sequence[tuple[Reading, float]]) -> Tensor:
        """Log-odds, for windows paired with the log-odds at which their post's verdict turns."""
        readings, deciding = zip(*windows, strict=True)
        lengths, lowering = (
            np.array([r.tokens for r in readings]),
            self._exits.lowering(np.array(deciding)),
        )
        odds, left = np.zeros(len(readings)), np.arange(len(readings))
        states, layer = self._network.trunk(readings, 0), 0
        for exit_ in self._exits.exits:
            states, layer = (
                self._climb(states, lengths[left].tolist(), layer, exit_.layer),
                exit_.layer,
            )
            odds[left] = exit_.estimate(_pooled(states, lengths[left].tolist()))
            staying = odds[left] >= exit_.floor + lowering[left]
            states, left = states[torch.from_numpy(staying.repeat(lengths[left]))], left[staying]
            if not len(left):
                return torch.from_numpy(odds)
        states = self._climb(states, lengths[left].tolist(), layer, None)
        odds[left] = self._network.conclude(self._head, [readings[i] for i in left], states)[
            0
        ].cpu()
        return torch.from_numpy(odds)

    def trace(self, readings: Sequence[Reading], layers: Sequence[int]) -> list[Array]:
        """The windows' mean states after each of `layers`, and last their log-odds."""
        states, lengths, found = self._network.trunk(readings, 0), [r.tokens for r in readings], []
        for start, stop in zip((0, *layers), layers, strict=False):
            found.append(_pooled(states := self._climb(states, lengths, start, stop), lengths))
        states = self._climb(states, lengths, layers[-1], None)
        return [*found, self._network.conclude(self._head, readings, states)[0].cpu().numpy()]
