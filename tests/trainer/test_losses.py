import math

import pytest
import torch
from torch.nn.functional import cross_entropy, kl_div

from trainer import losses

LOGITS = torch.randn(2, 6, 2, generator=torch.Generator().manual_seed(0)) * 3
ODDS = LOGITS[..., 1] - LOGITS[..., 0]
LABELS = torch.tensor([0, 1, 1, 0, 0, 1])


@pytest.mark.parametrize("gamma", [0, 2])
def test_focal_matches_its_definition_on_two_logits(gamma):
    entropy = cross_entropy(LOGITS[0], LABELS, reduction="none")
    expected = ((1 - (-entropy).exp()) ** gamma * entropy).mean()
    torch.testing.assert_close(losses.focal(ODDS[0], LABELS.float(), gamma), expected)


def test_r_drop_is_the_symmetric_divergence():
    p, q = LOGITS.log_softmax(-1)
    both = (kl_div(a, b, log_target=True, reduction="batchmean") for a, b in ((p, q), (q, p)))
    torch.testing.assert_close(losses.r_drop(*ODDS), sum(both) / 2)


def test_contrastive_by_hand():
    pooled = torch.tensor([[2.0, 0], [1, 0], [0, 1]], requires_grad=True)
    loss = losses.contrastive(pooled, torch.tensor([1, 1, 0]), 0.5)
    loss.backward()
    assert loss.item() == pytest.approx(math.log(1 + math.exp(-2)))
    assert pooled.grad.isfinite().all()
    assert losses.contrastive(pooled[1:], torch.tensor([1, 0]), 0.5) == 0
