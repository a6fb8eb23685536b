"""The classifier's encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn

from ade_core.encoder.backbone import (
    count_layers,
    first_position,
    keep_adapters_exact,
    load_encoder,
    merge,
)
from ade_core.encoder.packed import embed, through
from ade_core.errors import UserError
from ade_core.settings import Layers, ModelSettings

_TARGETS = {"query_value": "query|value", "all": "query|key|value|dense"}


class Encoder(nn.Module):
    def __init__(
        self, folder: Path, settings: ModelSettings, layers: Layers, dtype: torch.dtype
    ) -> None:
        super().__init__()
        if count_layers(folder) < layers.total:
            raise UserError(f"The backbone in {folder} has too few layers; use the one trained on.")
        model = load_encoder(
            folder,
            dtype,
            add_pooling_layer=False,
            num_hidden_layers=layers.total,
            hidden_dropout_prob=settings.encoder_dropout,
            attention_probs_dropout_prob=settings.encoder_dropout,
        )
        self._dtype = dtype
        self.width: int = model.config.hidden_size
        self._first_position = first_position(model.config, settings.window)
        adapted = "|".join(map(str, range(layers.bare, layers.total)))
        lora = LoraConfig(
            r=settings.lora_rank,
            lora_alpha=settings.lora_alpha,
            lora_dropout=settings.lora_dropout,
            target_modules=rf"encoder\.layer\.({adapted})\..*\.({_TARGETS[settings.lora_targets]})",
        )
        inject_adapter_in_model(lora, model)
        self.embeddings: Any = model.embeddings
        self.layers: Any = model.encoder.layer
        keep_adapters_exact(model)

    def _adapters(self, layers: range) -> list[Any]:
        return [m for i in layers for m in self.layers[i].modules() if isinstance(m, LoraLayer)]

    def reset_adapters(self, layers: range) -> None:
        for adapter in self._adapters(layers):
            adapter.reset_lora_parameters("default", True)

    def merge_adapters(self, layers: range) -> None:
        for index in layers:
            merge(self.layers[index])

    def embed(self, windows: Sequence[Sequence[int]]) -> Tensor:
        return embed(self.embeddings, windows, self._first_position, self._dtype)

    def forward(self, states: Tensor, lengths: list[int], layers: range) -> Tensor:
        return through([self.layers[index] for index in layers], states, lengths)
