"""Losses on log-odds: the ADE logit less the other, which is all that a softmax of two sees."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

_SOFTENING = 2


def focal(odds: Tensor, labels: Tensor, gamma: float) -> Tensor:
    """Cross-entropy that counts easy posts less; plain cross-entropy at gamma 0."""
    entropy = binary_cross_entropy_with_logits(odds, labels, reduction="none")
    miss = torch.sigmoid(odds * (1 - 2 * labels))
    return (miss**gamma * entropy).mean()


def contrastive(pooled: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """Supervised contrastive loss: posts of one label are drawn together."""
    itself = torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    partners = (labels[:, None] == labels[None]) & ~itself
    anchors = partners.any(1)
    if not anchors.any():
        return pooled.new_zeros(())
    unit = normalize(pooled, dim=1)
    log_shares = (unit @ unit.T / temperature).masked_fill(itself, -torch.inf).log_softmax(1)
    totals = log_shares.masked_fill(~partners, 0).sum(1)
    return -(totals[anchors] / partners.sum(1)[anchors]).mean()


def r_drop(first: Tensor, second: Tensor) -> Tensor:
    """The mean of the two KL divergences between two dropout passes."""
    return ((first.sigmoid() - second.sigmoid()) * (first - second)).mean() / 2


def distilled(estimates: Tensor, odds: Tensor) -> Tensor:
    """Estimates learn the network's log-odds, softened so that far-off ones still count."""
    targets = torch.sigmoid(odds.detach() / _SOFTENING)
    return _SOFTENING * binary_cross_entropy_with_logits(estimates / _SOFTENING, targets)
