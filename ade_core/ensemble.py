"""Running a bundle's folds: posts in, log-odds out."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ade_core.cache import stamp
from ade_core.device import Device, halving
from ade_core.hub import fetch_backbone
from ade_core.manifest import Manifest
from ade_core.metrics import Array
from ade_core.network import Network
from ade_core.posts import Post
from ade_core.progress import Progress, part_of
from ade_core.scores import Scores
from ade_core.single_pass import SinglePass
from ade_core.text import example_posts
from ade_core.windows import Reader, Reading, batches

_TASK, _FIRST_PASS_SHARE = "Scoring, tokens", 0.85
# Near the threshold, int8 moves log-odds by 0.4 (root mean square), and seldom by more than this.
_ARITHMETIC_ERROR = 1.0


@dataclass(frozen=True)
class Shortcut:
    """One fold stands for all, unless its log-odds are within `margin` of the deciding ones."""

    fold: int
    margin: float

    @classmethod
    def measured_on(cls, dev: Scores) -> Self:
        """The fold nearest to the ensemble, and the gap that 99% of its scores keep within."""
        # Where the folds' odds are all the same, one fold stood for them.
        compared = dev[np.ptp(dev.fold_odds, axis=1) > 0]
        if not len(compared):
            return cls(0, _ARITHMETIC_ERROR if dev.fold_odds.shape[1] == 1 else np.inf)
        gaps = np.quantile(np.abs(compared.fold_odds - compared.odds[:, None]), 0.99, axis=0)
        return cls(int(gaps.argmin()), float(np.hypot(gaps.min(), _ARITHMETIC_ERROR)))


@dataclass(frozen=True)
class Odds:
    by_fold: Array  # (posts, folds)
    every_fold: Array  # for each post, whether they all ran; if not, one's odds stand for all
    cut: list[bool]  # whether its end went unread


class Ensemble:
    @torch.no_grad()
    def __init__(
        self,
        manifest: Manifest,
        weights: Mapping[str, bytes],
        device: Device,
        progress: Progress,
        shortcut: Shortcut | None = None,
    ) -> None:
        backbone, layers = fetch_backbone(manifest.model.backbone, progress), manifest.layers
        self._reader = Reader(backbone, manifest.model)
        self._network = Network(backbone, manifest.model, layers, manifest.languages, device)
        # The network holds one fold at a time, so callers take turns.
        self._turn = threading.Lock()
        self._folds = self._network.load([weights[file] for file in manifest.weight_files])
        # Beside int8 copies these layers serve only close calls, too few to repay the merging.
        if not (shortcut and device.int8):
            self._network.encoder.merge_adapters(range(layers.shared))
        self._first_pass = None
        if shortcut:
            self._network.put(self._folds[shortcut.fold])
            sample = self._reader.read([Post(text, code) for code, text in example_posts().items()])
            origin = stamp(backbone), manifest.model, layers, manifest.checksums, shortcut.fold
            self._first_pass = (
                SinglePass(self._network, sample, manifest.exit_rules, origin),
                shortcut.margin,
            )

    def _every_fold(self, readings: Sequence[Reading]) -> Tensor:
        network, depth, odds = self._network, self._network.layers.shared, []
        states = network.trunk(readings, depth)
        for weights in self._folds:
            with self._turn:
                network.put(weights)
                odds.append(network(readings, states, depth)[0].cpu())
        return torch.stack(odds, dim=1)

    def _batches(self, readings: Sequence[Reading], progress: Progress) -> Iterator[list[int]]:
        # Short posts go first, so progress is counted in tokens, which pass at an even pace.
        lengths, done = [reading.tokens for reading in readings], 0
        total = sum(lengths)
        for batch in batches(lengths, self._network.device.batch_tokens):
            progress(_TASK, done, total)
            yield batch
            done += sum(lengths[index] for index in batch)

    def exit_odds(self, posts: Sequence[Post]) -> Array:
        return self._network.exit_odds(self._reader.read(posts))

    def _window_odds(
        self, windows: Sequence[Reading], deciding: Array | None, progress: Progress
    ) -> tuple[Array, Array]:
        """(windows, folds), and for each window whether every fold ran."""
        odds, close = np.zeros((len(windows), len(self._folds))), np.ones(len(windows), bool)
        total, first = sum(window.tokens for window in windows), 0
        if self._first_pass and deciding is not None:
            (single_pass, margin), first = self._first_pass, round(total * _FIRST_PASS_SHARE)
            for batch in self._batches(windows, part_of(progress, _TASK, 0, first, total)):
                found = halving(single_pass, [(windows[i], deciding[i]) for i in batch])
                odds[batch] = found.cpu().numpy()[:, None]
            close = ~(np.abs(odds[:, 0] - deciding) >= margin)
        again = np.flatnonzero(close).tolist()
        rest = part_of(progress, _TASK, first, total - first, total)
        for batch in self._batches([windows[index] for index in again], rest):
            rows = [again[index] for index in batch]
            odds[rows] = halving(self._every_fold, [windows[row] for row in rows]).numpy()
        progress(_TASK, total, total)
        return odds, close

    @torch.no_grad()
    def odds(self, posts: Sequence[Post], deciding: Array | None, progress: Progress) -> Odds:
        """`deciding` holds the log-odds at which each post's verdict turns.

        Each window is scored alone, so a long post's plain parts cost as little as plain posts.
        """
        readings = self._reader.read(posts)
        windows = [Reading((w,), r.language, cut=False) for r in readings for w in r.windows]
        places = {window: place for place, window in enumerate(dict.fromkeys(windows))}
        rows, counts = [places[w] for w in windows], np.array([len(r.windows) for r in readings])
        turning = None
        if deciding is not None:
            turning = np.zeros(len(places))
            turning[rows] = deciding.repeat(counts)
        odds, close = self._window_odds(list(places), turning, progress)
        starts = counts.cumsum() - counts
        by_fold = np.maximum.reduceat(odds[rows], starts)
        quick = np.maximum.reduceat(np.where(close, -np.inf, odds[:, 0])[rows], starts)
        return Odds(by_fold, quick < by_fold.min(axis=1), [r.cut for r in readings])
