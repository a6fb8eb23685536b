"""Running BERT-like layers on windows packed end to end into one (tokens, width) matrix.

No work goes into padding, and a training batch can mix short and long posts.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

# The CPU's matrix kernels are compiled and kept for each shape, so shapes come in steps.
_ROW_STEP = 32


def embed(
    embeddings: Any, windows: Sequence[Sequence[int]], first_position: int, dtype: torch.dtype
) -> Tensor:
    device = embeddings.position_embeddings.weight.device
    ids = torch.tensor([[token for window in windows for token in window]], device=device)
    places = torch.cat([torch.arange(len(window)) for window in windows]).to(device)
    states: Tensor = embeddings(
        input_ids=ids,
        token_type_ids=torch.zeros_like(ids),
        position_ids=places[None] + first_position,
    )
    return states[0].to(dtype)


def through(layers: Sequence[Any], states: Tensor, lengths: list[int]) -> Tensor:
    tokens = len(states)
    if filler := -tokens % _ROW_STEP:
        states, lengths = pad(states, (0, 0, 0, filler)), [*lengths, filler]
    for layer in layers:
        states = layer.attention.output(attend(layer.attention.self, states, lengths), states)
        states = layer.output(layer.intermediate(states), states)
    return states[:tokens]


def attend(attention: Any, states: Tensor, lengths: list[int]) -> Tensor:
    """Self-attention within each window; neighbours of one length go through together."""
    runs = [(len(list(run)), length) for length, run in groupby(lengths)]
    sizes = [count * length for count, length in runs]
    if hasattr(attention, "fused"):
        projected = attention.fused(states).chunk(3, dim=1)
    else:
        projected = [f(states) for f in (attention.query, attention.key, attention.value)]
    parts = [each.split(sizes) for each in projected]
    dropout = attention.dropout.p if attention.training else 0.0
    # In bfloat16, plain products are a little less exact than the CPU's own kernel, but up to twice
    # as fast, and their gradient six times. Beside int8 or the noise of training, that is a gain.
    rough = hasattr(attention, "fused") or projected[0].requires_grad
    plain = rough and states.is_cpu and projected[0].dtype == torch.bfloat16
    attended = []
    for (count, length), *run in zip(runs, *parts, strict=True):
        query, key, value = (
            part.view(count, length, attention.num_attention_heads, -1).transpose(1, 2)
            for part in run
        )
        if plain:
            shares = (query * query.shape[-1] ** -0.5 @ key.mT).softmax(-1)
            mixed = (nn.functional.dropout(shares, dropout) if dropout else shares) @ value
        else:
            mixed = scaled_dot_product_attention(query, key, value, dropout_p=dropout)
        attended.append(mixed.transpose(1, 2).reshape(count * length, -1))
    return torch.cat(attended)
