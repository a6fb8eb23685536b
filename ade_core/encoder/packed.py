"""Running BERT-like layers on windows packed end to end into one (tokens, width) matrix.

No work goes into padding, but for a GPU's attention, and a batch can mix short and long posts.
"""

from collections.abc import Sequence
from itertools import chain, groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from ade_core.encoder.grid import Grid

# The CPU's matrix kernels are compiled and kept for each shape, so shapes come in steps.
_ROW_STEP = 32


def embed(
    embeddings: Any, windows: Sequence[Sequence[int]], first_position: int, dtype: torch.dtype
) -> Tensor:
    device = embeddings.position_embeddings.weight.device
    tokens = np.fromiter(chain.from_iterable(windows), np.int64)
    lengths = np.array(list(map(len, windows)))
    places = np.arange(len(tokens)) - (lengths.cumsum() - lengths).repeat(lengths)
    ids, positions = torch.from_numpy(np.stack([tokens, places + first_position])).to(device)
    states: Tensor = embeddings(
        input_ids=ids[None],
        token_type_ids=torch.zeros_like(ids[None]),
        position_ids=positions[None],
    )
    return states[0].to(dtype)


def through(layers: Sequence[Any], states: Tensor, lengths: list[int]) -> Tensor:
    tokens, grid = len(states), None if states.is_cpu else Grid(lengths, states.device)
    if states.is_cpu and (filler := -tokens % _ROW_STEP):
        states, lengths = pad(states, (0, 0, 0, filler)), [*lengths, filler]
    for layer in layers:
        own = layer.attention.self
        mixed = attend_padded(own, states, grid) if grid else attend(own, states, lengths)
        states = layer.attention.output(mixed, states)
        states = layer.output(layer.intermediate(states), states)
    return states[:tokens]


def _projected(attention: Any, states: Tensor) -> Sequence[Tensor]:
    """Queries, keys and values, each in (tokens, heads, a head's width)."""
    if hasattr(attention, "fused"):
        parts = attention.fused(states).chunk(3, dim=1)
    else:
        parts = [project(states) for project in (attention.query, attention.key, attention.value)]
    return [part.unflatten(1, (attention.num_attention_heads, -1)) for part in parts]


def _dropout(attention: Any) -> float:
    return float(attention.dropout.p) if attention.training else 0.0


def attend_padded(attention: Any, states: Tensor, grid: Grid) -> Tensor:
    """Self-attention within each window, for all of them in one step."""
    query, key, value = (grid.spread(p).transpose(1, 2) for p in _projected(attention, states))
    mask = grid.real[:, None, None]
    mixed = scaled_dot_product_attention(query, key, value, mask, _dropout(attention))
    return grid.pack(mixed.transpose(1, 2)).flatten(1)


def attend(attention: Any, states: Tensor, lengths: list[int]) -> Tensor:
    """Self-attention within each window; neighbours of one length go through together."""
    runs = [(len(list(run)), length) for length, run in groupby(lengths)]
    sizes = [count * length for count, length in runs]
    projected, dropout = _projected(attention, states), _dropout(attention)
    parts = [each.split(sizes) for each in projected]
    # In bfloat16, plain products are a little less exact than the CPU's own kernel, but up to twice
    # as fast, and their gradient six times. Beside int8 or the noise of training, that is a gain.
    rough = hasattr(attention, "fused") or projected[0].requires_grad
    plain = rough and projected[0].dtype == torch.bfloat16
    attended = []
    for (count, length), *run in zip(runs, *parts, strict=True):
        query, key, value = (part.unflatten(0, (count, length)).transpose(1, 2) for part in run)
        if plain:
            shares = (query * query.shape[-1] ** -0.5 @ key.mT).softmax(-1)
            mixed = (nn.functional.dropout(shares, dropout) if dropout else shares) @ value
        else:
            mixed = scaled_dot_product_attention(query, key, value, dropout_p=dropout)
        attended.append(mixed.transpose(1, 2).reshape(count * length, -1))
    return torch.cat(attended)
