"""A head that already points the right way when training starts.

The backbone's pooled states are nearly all one common vector. From a random head the adapters get
no useful gradient, and the loss can sit at the base rate's for hundreds of steps, or for good.
"""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from trainer.examples import Example, Trunk

_STRENGTH = 0.003


def fit_head(trunk: Trunk, examples: Sequence[Example]) -> None:
    """Set the head to a logistic regression on the untrained encoder's pooled states."""
    labels = [example.label for example in examples]
    if len(set(labels)) < 2:
        return
    _, pooled = trunk.score(examples)
    centre, spread = pooled.mean(axis=0), pooled.std(axis=0) + 1e-6
    fitted = LogisticRegression(C=_STRENGTH, max_iter=500).fit((pooled - centre) / spread, labels)
    weight = fitted.coef_[0] / spread
    bias = fitted.intercept_[0] - weight @ centre
    halves = np.array([-0.5, 0.5])
    trunk.network.put(
        {
            "head.output.weight": torch.from_numpy(np.outer(halves, weight)),
            "head.output.bias": torch.from_numpy(halves * bias),
        }
    )
