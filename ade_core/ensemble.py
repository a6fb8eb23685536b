"""Running a bundle's folds: posts in, log-odds out."""

import threading
from collections.abc import Mapping, Sequence

import numpy as np
import torch

from ade_core.device import Device
from ade_core.hub import fetch_backbone
from ade_core.manifest import Manifest
from ade_core.metrics import Array
from ade_core.network import Network, fitting_weights
from ade_core.posts import Post
from ade_core.progress import Progress
from ade_core.windows import Reader, batches


class Ensemble:
    def __init__(
        self, manifest: Manifest, weights: Mapping[str, bytes], device: Device, progress: Progress
    ) -> None:
        backbone, layers = fetch_backbone(manifest.model.backbone, progress), manifest.layers
        self._reader = Reader(backbone, manifest.model)
        self._network = Network(backbone, manifest.model, layers, manifest.languages, device)
        # The network holds one fold at a time, so callers take turns, a batch each.
        self._turn = threading.Lock()
        files = [weights[file] for file in manifest.weight_files]
        shared, *self._folds = fitting_weights(files, self._network.above(layers.bare))
        self._network.put(shared)
        self._network.encoder.merge_adapters(range(layers.shared))

    @torch.no_grad()
    def fold_odds(self, posts: Sequence[Post], progress: Progress) -> tuple[Array, list[bool]]:
        """Log-odds of shape (posts, folds), and for each post whether its end went unread."""
        network, depth = self._network, self._network.layers.shared
        readings = self._reader.read(posts)
        distinct = list(dict.fromkeys(readings))
        odds = np.zeros((len(distinct), len(self._folds)))
        # Short posts go first, so progress is counted in tokens, which pass at an even pace.
        done, total = 0, sum(reading.tokens for reading in distinct)
        for batch in batches([reading.tokens for reading in distinct], network.device.batch_tokens):
            progress("Scoring, tokens", done, total)
            chosen = [distinct[index] for index in batch]
            with self._turn:
                states = network.trunk(chosen, depth)
                for fold, weights in enumerate(self._folds):
                    network.put(weights)
                    odds[batch, fold] = network(chosen, states, depth)[0].cpu().numpy()
            done += len(states)
        progress("Scoring, tokens", total, total)
        places = {reading: place for place, reading in enumerate(distinct)}
        return odds[[places[reading] for reading in readings]], [r.cut for r in readings]
