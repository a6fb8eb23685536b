"""The backbone with its LoRA adapters. All that touches transformers' and peft's internals is here.

Windows are packed end to end into one (tokens, width) matrix, so no work goes into padding and a
training batch can mix short and long posts.
"""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging

from ade_core.errors import UserError
from ade_core.settings import Layers, ModelSettings

_FAMILIES = ("xlm-roberta", "roberta", "camembert", "bert")
_TARGETS = {"query_value": "query|value", "all": "query|key|value|dense"}
# The CPU's matrix kernels are compiled and kept for each shape, so shapes come in steps.
_ROW_STEP = 32

# Cutting the backbone short is on purpose, so its report of unused weights would mislead.
logging.set_verbosity_error()
logging.disable_progress_bar()


def _load(auto_class: Any, folder: Path, **options: object) -> Any:
    try:
        return auto_class.from_pretrained(folder, trust_remote_code=False, **options)
    except (OSError, ValueError, SafetensorError) as error:
        raise UserError(
            f"The backbone in {folder} is incomplete or damaged; it needs config.json, a "
            "tokenizer and safetensors weights, so delete it and fetch it again."
        ) from error


def load_tokenizer(folder: Path) -> Any:
    return _load(AutoTokenizer, folder, split_special_tokens=True)


def count_layers(folder: Path) -> int:
    config = _load(AutoConfig, folder)
    if config.model_type not in _FAMILIES:
        raise UserError(
            f"The backbone is a {config.model_type} model; choose one of the families "
            f"{', '.join(_FAMILIES)}."
        )
    return int(config.num_hidden_layers)


class Encoder(nn.Module):
    def __init__(
        self, folder: Path, settings: ModelSettings, layers: Layers, dtype: torch.dtype
    ) -> None:
        super().__init__()
        if count_layers(folder) < layers.total:
            raise UserError(f"The backbone in {folder} has too few layers; use the one trained on.")
        model = _load(
            AutoModel,
            folder,
            use_safetensors=True,
            dtype=dtype,
            add_pooling_layer=False,
            num_hidden_layers=layers.total,
            hidden_dropout_prob=settings.encoder_dropout,
            attention_probs_dropout_prob=settings.encoder_dropout,
        )
        config = model.config
        self.width: int = config.hidden_size
        self._first_position = 0 if config.model_type == "bert" else config.pad_token_id + 1
        longest = config.max_position_embeddings - self._first_position
        if settings.window > longest:
            raise UserError(f"The backbone reads {longest} tokens at most; lower model.window.")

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
        for adapter in self._adapters(range(layers.total)):
            # Small updates vanish in bfloat16, so adapters are stored in float32, and autocast
            # lowers them to meet their input.
            adapter.lora_A.float()
            adapter.lora_B.float()
            adapter.cast_input_dtype_enabled = False

    def _adapters(self, layers: range) -> list[Any]:
        return [m for i in layers for m in self.layers[i].modules() if isinstance(m, LoraLayer)]

    def reset_adapters(self, layers: range) -> None:
        for adapter in self._adapters(layers):
            adapter.reset_lora_parameters("default", True)

    def merge_adapters(self, layers: range) -> None:
        for adapter in self._adapters(layers):
            adapter.merge()

    def embed(self, windows: Sequence[Sequence[int]]) -> Tensor:
        device = self.embeddings.word_embeddings.weight.device
        ids = torch.tensor([[token for window in windows for token in window]], device=device)
        places = torch.cat([torch.arange(len(window)) for window in windows]).to(device)
        states: Tensor = self.embeddings(
            input_ids=ids,
            token_type_ids=torch.zeros_like(ids),
            position_ids=places[None] + self._first_position,
        )
        return states[0]

    def forward(self, states: Tensor, lengths: list[int], layers: range) -> Tensor:
        tokens = len(states)
        if filler := -tokens % _ROW_STEP:
            states, lengths = pad(states, (0, 0, 0, filler)), [*lengths, filler]
        for index in layers:
            layer = self.layers[index]
            states = layer.attention.output(_attend(layer.attention.self, states, lengths), states)
            states = layer.output(layer.intermediate(states), states)
        return states[:tokens]


def _attend(attention: Any, states: Tensor, lengths: list[int]) -> Tensor:
    """Self-attention within each window; neighbours of one length go through together."""
    runs = [(len(list(run)), length) for length, run in groupby(lengths)]
    sizes = [count * length for count, length in runs]
    parts = [f(states).split(sizes) for f in (attention.query, attention.key, attention.value)]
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
