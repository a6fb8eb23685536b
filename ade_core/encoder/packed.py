"""Running BERT-like layers on windows packed end to end into one (tokens, width) matrix.

No work goes into padding, and a training batch can mix short and long posts.
"""

import copy
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from ade_core.encoder.int8 import Int8Linear

# The CPU's matrix kernels are compiled and kept for each shape, so shapes come in steps.
_ROW_STEP = 32
NARROWEST_INT8 = 256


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


@torch.no_grad()
def in_int8(layers: Sequence[Any], states: Tensor, lengths: list[int]) -> list[Any]:
    """Copies of merged layers, fitted to the states of some sample windows.

    Narrow layers gain nothing by it, and come back as they are.
    """
    if states.shape[1] < NARROWEST_INT8:
        return list(layers)

    def convert(sample: Tensor, *parts: nn.Linear, lopsided: bool = False) -> Int8Linear:
        weight, bias = (torch.cat([getattr(p, name) for p in parts]) for name in ("weight", "bias"))
        return Int8Linear(weight, bias, sample, lopsided=lopsided)

    converted = []
    for layer in layers:
        linear = {id(m): m for m in layer.modules() if isinstance(m, nn.Linear)}
        new, attention = copy.deepcopy(layer, linear), layer.attention.self
        states = states.to(attention.query.weight.dtype)
        new.attention.self.fused = convert(states, attention.query, attention.key, attention.value)
        del new.attention.self.query, new.attention.self.key, new.attention.self.value
        mixed = _attend(attention, states, lengths)
        new.attention.output.dense = convert(mixed, layer.attention.output.dense)
        states = layer.attention.output(mixed, states)
        new.intermediate.dense = convert(states, layer.intermediate.dense)
        wide = layer.intermediate(states)
        new.output.dense = convert(wide, layer.output.dense, lopsided=True)
        states = layer.output(wide, states)
        converted.append(new)
    return converted


def through(layers: Sequence[Any], states: Tensor, lengths: list[int]) -> Tensor:
    tokens = len(states)
    if filler := -tokens % _ROW_STEP:
        states, lengths = pad(states, (0, 0, 0, filler)), [*lengths, filler]
    for layer in layers:
        states = layer.attention.output(_attend(layer.attention.self, states, lengths), states)
        states = layer.output(layer.intermediate(states), states)
    return states[:tokens]


def _attend(attention: Any, states: Tensor, lengths: list[int]) -> Tensor:
    """Self-attention within each window; neighbours of one length go through together."""
    runs = [(len(list(run)), length) for length, run in groupby(lengths)]
    sizes = [count * length for count, length in runs]
    if hasattr(attention, "fused"):
        projected = attention.fused(states).chunk(3, dim=1)
    else:
        projected = [f(states) for f in (attention.query, attention.key, attention.value)]
    parts = [each.split(sizes) for each in projected]
    dropout = attention.dropout.p if attention.training else 0.0
    attended = []
    for (count, length), *run in zip(runs, *parts, strict=True):
        query, key, value = (
            part.view(count, length, attention.num_attention_heads, -1).transpose(1, 2)
            for part in run
        )
        mixed = scaled_dot_product_attention(query, key, value, dropout_p=dropout)
        attended.append(mixed.transpose(1, 2).reshape(count * length, -1))
    return torch.cat(attended)
