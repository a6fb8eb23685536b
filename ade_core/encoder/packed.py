"""Running BERT-like layers on windows packed end to end into one (tokens, width) matrix.

No work goes into padding, and a training batch can mix short and long posts.
"""

import copy
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers.activations import GELUActivation

from ade_core.encoder.int8 import SpikyLinear, SteadyLinear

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
def in_int8(layers: Sequence[Any], states: Tensor, lengths: list[int]) -> Iterator[Any]:
    """Copies of merged layers, one at a time, fitted to the states of some sample windows.

    Narrow layers gain nothing by it, and come back as they are, as do any without plain GELU.
    """
    gelu = isinstance(layers[0].intermediate.intermediate_act_fn, GELUActivation)
    if states.shape[1] < NARROWEST_INT8 or not gelu:
        yield from layers
        return

    def joined(*parts: nn.Linear) -> tuple[Tensor, Tensor]:
        return torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts])

    for layer in layers:
        linear = {id(m): m for m in layer.modules() if isinstance(m, nn.Linear)}
        new, attention = copy.deepcopy(layer, linear), layer.attention.self
        states = states.to(attention.query.weight.dtype)
        projections = joined(attention.query, attention.key, attention.value)
        new.attention.self.fused = SteadyLinear(*projections, states)
        del new.attention.self.query, new.attention.self.key, new.attention.self.value
        mixed = _attend(attention, states, lengths)
        new.attention.output.dense = SteadyLinear(*joined(layer.attention.output.dense), mixed)
        states = layer.attention.output(mixed, states)
        new.intermediate = SteadyLinear(*joined(layer.intermediate.dense), states, gelu=True)
        wide = layer.intermediate(states)
        new.output.dense = SpikyLinear(*joined(layer.output.dense), wide)
        states = layer.output(wide, states)
        yield new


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
