"""Fitting a classifier's early exits to its own answers. It needs no labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.linear_model import RidgeCV

from ade_core.bundle import Bundle
from ade_core.device import pick_device
from ade_core.ensemble import Ensemble, Shortcut
from ade_core.exits import Exit, Exits
from ade_core.metrics import Array
from ade_core.posts import Post
from ade_core.progress import Progress
from trainer.corpus import draw, own_posts

FEWEST_LAYERS = 9
PLACES = (0.45, 0.56, 0.67, 0.78, 0.89)  # shares of the network's depth
_ENOUGH_POSTS, _MOST_POSTS, _FEWEST_FLAGGED = 1000, 4000, 50
# Each exit may lose this share of the flagged windows, before its floor is lowered further by some
# of its estimates' error, for posts unlike these.
_LOST, _CAUTION = 0.002, 0.25


def fit_exit(layer: int, pooled: Array, odds: Array, flagged: Array) -> Exit:
    spread = pooled.std(axis=0) + 1e-6
    ridge = RidgeCV(np.logspace(1, 4, 7), scoring="neg_mean_squared_error", store_cv_results=True)
    ridge.fit(pooled / spread, odds)
    # Each window's estimate from a fit that left it out.
    unseen = ridge.cv_results_[:, list(ridge.alphas).index(ridge.alpha_)]
    floor = np.quantile(unseen[flagged], _LOST) - _CAUTION * np.std(unseen - odds)
    weights = (ridge.coef_ / spread).round(6).tolist()
    return Exit(layer=layer, weights=weights, bias=ridge.intercept_, floor=floor)


def with_exits(
    bundle: Bundle, posts: Sequence[Post], device: str | None, progress: Progress
) -> Bundle:
    """`posts` are like those to come, with codes as languages. A shallow network gets no exit."""
    manifest, calibration = bundle.manifest, bundle.calibration
    if manifest.layers.total < FEWEST_LAYERS:
        return bundle
    posts = [*posts[:: 1 + len(posts) // _MOST_POSTS]]
    posts += draw(own_posts(), "dev", max(0, _ENOUGH_POSTS - len(posts)))
    shortcut = Shortcut.measured_on(bundle.dev_scores, Exits())
    ensemble = Ensemble(manifest, bundle.weights, pick_device(device), progress, shortcut)
    layers = sorted(
        {round(place * manifest.layers.total) for place in PLACES} - {0, manifest.layers.total}
    )
    pooled, odds = ensemble.trace(posts, layers, progress)
    deciding = float(np.median(calibration.deciding_odds(np.array([p.language for p in posts]))))
    # A window that the other folds could lift over the threshold counts as flagged.
    flagged = odds >= deciding - shortcut.margin
    if not _FEWEST_FLAGGED <= flagged.sum() < len(odds):
        return bundle
    exits = [fit_exit(*pair, odds, flagged) for pair in zip(layers, pooled, strict=True)]
    return replace(bundle, exits=Exits(deciding=deciding, exits=exits))
