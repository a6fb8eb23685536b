"""Turning an encoder's layers into ones that compute in int8."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import GELUActivation

from ade_core.cache import cached, stamp
from ade_core.encoder.backbone import merged
from ade_core.encoder.int8 import SpikyLinear, SteadyLinear, largest_weight
from ade_core.encoder.packed import attend

NARROWEST = 256


def _joined(*parts: nn.Linear) -> tuple[Tensor, Tensor]:
    return torch.cat([p.weight for p in parts]).float(), torch.cat([p.bias for p in parts]).float()


def _fit(layers: Sequence[Any], states: Tensor, lengths: list[int]) -> dict[str, Tensor]:
    fitted: dict[str, Tensor] = {}
    for index, layer in enumerate(map(merged, layers)):
        attention = layer.attention.self
        mixed = attend(attention, states, lengths)
        attended = layer.attention.output(mixed, states)
        wide = layer.intermediate(attended)
        projections = _joined(attention.query, attention.key, attention.value)
        parts = {
            "fused": SteadyLinear.fit(*projections, states),
            "mixed": SteadyLinear.fit(*_joined(layer.attention.output.dense), mixed),
            "wide": SteadyLinear.fit(*_joined(layer.intermediate.dense), attended),
            "output": SpikyLinear.fit(*_joined(layer.output.dense), wide),
        }
        for part, tensors in parts.items():
            fitted |= {f"{index}.{part}.{name}": value for name, value in tensors.items()}
        states = layer.output(wide, attended)
    return fitted


@torch.no_grad()
def in_int8(layers: Sequence[Any], states: Tensor, lengths: list[int], origin: object) -> list[Any]:
    """Copies of the layers, with their adapters merged in, fitted to some sample windows.

    `origin` stands for the layers' weights in the cache. Narrow layers gain nothing by int8, and
    come back as they are, as do any without plain GELU.
    """
    gelu = isinstance(layers[0].intermediate.intermediate_act_fn, GELUActivation)
    if states.shape[1] < NARROWEST or not gelu:
        return list(layers)
    dtype, code = layers[0].output.dense.weight.dtype, stamp(Path(__file__).parent)
    fitted = cached(
        (origin, code, lengths, dtype, largest_weight()),
        lambda: _fit(layers, states.to(dtype), lengths),
    )

    def take(part: str) -> dict[str, Tensor]:
        return {n.removeprefix(part): fitted.pop(n) for n in list(fitted) if n.startswith(part)}

    copies = []
    for index, layer in enumerate(layers):
        new = copy.deepcopy(layer, {id(m): m for m in layer.modules() if isinstance(m, nn.Linear)})
        del new.attention.self.query, new.attention.self.key, new.attention.self.value
        new.attention.self.fused = SteadyLinear(take(f"{index}.fused."), dtype)
        new.attention.output.dense = SteadyLinear(take(f"{index}.mixed."), dtype)
        new.intermediate = SteadyLinear(take(f"{index}.wide."), dtype, gelu=True)
        new.output.dense = SpikyLinear(take(f"{index}.output."), dtype)
        copies.append(new)
    return copies
