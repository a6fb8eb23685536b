"""The backbone with its LoRA adapters. All that touches transformers' and peft's internals is here.

Windows are packed end to end into one (tokens, width) matrix, so no work goes into padding and a
training batch can mix short and long posts.
"""

import copy
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM, AutoTokenizer
from transformers.utils import logging

from ade_core.errors import UserError
from ade_core.int8 import Int8Linear
from ade_core.settings import Layers, ModelSettings, TaggerSettings

_FAMILIES = ("xlm-roberta", "roberta", "camembert", "bert")
_TARGETS = {"query_value": "query|value", "all": "query|key|value|dense"}
# The CPU's matrix kernels are compiled and kept for each shape, so shapes come in steps.
_ROW_STEP = 32
NARROWEST_INT8 = 256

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


def _load_encoder(folder: Path, dtype: torch.dtype, **options: object) -> Any:
    """The word table is half of the weights, and a text needs few of its rows.

    Left in float32 it stays mapped to its file, and only those rows are ever read into memory.
    """
    model = _load(AutoModel, folder, use_safetensors=True, dtype=torch.float32, **options)
    if model.config.model_type not in _FAMILIES:
        return model.to(dtype)
    model.encoder.to(dtype)
    # A mapping keeps what was read through it while any tensor uses it, so the table gets its own.
    table, file = model.embeddings.word_embeddings.weight, folder / "model.safetensors"
    for name, value in model.named_parameters():
        if value is not table and not name.startswith("encoder."):
            value.data = value.data.clone()
    for name, mapped in load_file(file).items() if file.exists() else ():
        if name.endswith("word_embeddings.weight") and mapped.dtype == table.dtype:
            table.data = mapped
    return model


@lru_cache(2)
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
        model = _load_encoder(
            folder,
            dtype,
            add_pooling_layer=False,
            num_hidden_layers=layers.total,
            hidden_dropout_prob=settings.encoder_dropout,
            attention_probs_dropout_prob=settings.encoder_dropout,
        )
        self._dtype = dtype
        self.width: int = model.config.hidden_size
        self._first_position = _first_position(model.config, settings.window)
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
        _keep_adapters_exact(model)

    def _adapters(self, layers: range) -> list[Any]:
        return [m for i in layers for m in self.layers[i].modules() if isinstance(m, LoraLayer)]

    def reset_adapters(self, layers: range) -> None:
        for adapter in self._adapters(layers):
            adapter.reset_lora_parameters("default", True)

    def merge_adapters(self, layers: range) -> None:
        for index in layers:
            _merge(self.layers[index])

    def merged_layers(self, shared: int) -> list[Any]:
        """The layers as they are now, with adapters merged in: those above `shared` as copies."""
        copies = [copy.deepcopy(layer) for layer in self.layers[shared:]]
        for layer in copies:
            _merge(layer)
        return [*self.layers[:shared], *copies]

    def embed(self, windows: Sequence[Sequence[int]]) -> Tensor:
        return _embed(self.embeddings, windows, self._first_position, self._dtype)

    def forward(self, states: Tensor, lengths: list[int], layers: range) -> Tensor:
        return through([self.layers[index] for index in layers], states, lengths)


class TokenEncoder(nn.Module):
    """The tagger's backbone: any encoder. Those of other families than BERT's are padded."""

    def __init__(self, folder: Path, settings: TaggerSettings, dtype: torch.dtype) -> None:
        super().__init__()
        config = _load(AutoConfig, folder)
        total = max(1, round(settings.depth * config.num_hidden_layers))
        self._bare = min(int(settings.trunk * config.num_hidden_layers), total - 1)
        self._folder, self._lora = folder, settings.lora_rank > 0
        config.num_hidden_layers = total
        for name in vars(config):
            if "dropout" in name:
                setattr(config, name, settings.dropout)
        self._dtype = dtype = dtype if self._lora else torch.float32
        self.model = _load_encoder(folder, dtype, config=config)
        self.width: int = config.hidden_size
        self._first_position = _first_position(config, settings.window)
        linear = (name for name, m in self.model.named_modules() if isinstance(m, nn.Linear))
        targets = list(filter(self._is_above_trunk, linear))
        if config.is_encoder_decoder or not targets:
            raise UserError(f"The backbone is a {config.model_type} model; choose an encoder.")
        if self._lora:
            rank, alpha = settings.lora_rank, settings.lora_alpha
            lora = LoraConfig(r=rank, lora_alpha=alpha, target_modules="|".join(targets))
            inject_adapter_in_model(lora, self.model)
            _keep_adapters_exact(self.model)

    def _is_above_trunk(self, name: str) -> bool:
        if layer := re.search(r"\b(?:\w*layers?)\.(\d+)\.", name):
            return int(layer[1]) >= self._bare
        return not self._lora and not self._bare and "pooler" not in name

    def trainable(self, prefix: str) -> dict[str, nn.Parameter]:
        return {
            name: value
            for name, value in self.named_parameters(prefix)
            if ("lora_" in name if self._lora else self._is_above_trunk(name))
        }

    def merge_adapters(self) -> None:
        _merge(self.model)

    def use_int8(self, sample: Sequence[Sequence[int]]) -> None:
        if self.model.config.model_type in _FAMILIES:
            states = _embed(self.model.embeddings, sample, self._first_position, self._dtype)
            layers = in_int8(self.model.encoder.layer, states, list(map(len, sample)))
            self.model.encoder.layer = nn.ModuleList(layers)

    def _padded(self, windows: Sequence[Sequence[int]]) -> dict[str, Tensor]:
        rows = [torch.tensor(window, device=self.model.device) for window in windows]
        ids = pad_sequence(rows, batch_first=True, padding_value=-1)
        filled = ids.masked_fill(ids < 0, self.model.config.pad_token_id or 0)
        return {"input_ids": filled, "attention_mask": (ids >= 0).long()}

    def forward(self, windows: Sequence[Sequence[int]]) -> Tensor:
        """The token states of the windows, laid end to end."""
        if self.model.config.model_type in _FAMILIES:
            states = _embed(self.model.embeddings, windows, self._first_position, self._dtype)
            return through(self.model.encoder.layer, states, list(map(len, windows)))
        inputs = self._padded(windows)
        padded: Tensor = self.model(**inputs).last_hidden_state
        return padded[inputs["attention_mask"] == 1]


class WordGuesser(nn.Module):
    """A tagger's encoder under its backbone's masked-language head."""

    def __init__(self, encoder: TokenEncoder) -> None:
        super().__init__()
        own, self._pad = encoder.model, encoder._padded
        self.model = _load(
            AutoModelForMaskedLM, encoder._folder, config=own.config, use_safetensors=True
        ).to(own.device, encoder._dtype)
        if own.config.model_type in _FAMILIES:
            own.embeddings.to(encoder._dtype)
        setattr(self.model, self.model.base_model_prefix, own)
        self.model.requires_grad_(False)

    def forward(self, windows: Sequence[Sequence[int]], places: Tensor) -> Tensor:
        """Logits over the vocabulary at these places of the windows, laid end to end."""
        inputs = self._pad(windows)
        real = inputs["attention_mask"] == 1

        def only_places(module: nn.Module, given: tuple[Tensor]) -> Tensor:
            return given[0][real][places]

        with self.model.get_output_embeddings().register_forward_pre_hook(only_places):
            logits: Tensor = self.model(**inputs).logits
        return logits


def _first_position(config: Any, window: int) -> int:
    """RoBERTa's family counts positions from past its padding token."""
    shifted = config.model_type in _FAMILIES and config.model_type != "bert"
    first: int = config.pad_token_id + 1 if shifted else 0
    if window > (longest := getattr(config, "max_position_embeddings", window) - first):
        raise UserError(f"The backbone reads {longest} tokens at most; lower model.window.")
    return first


def _keep_adapters_exact(model: nn.Module) -> None:
    """Small updates vanish in bfloat16, so adapters are float32, and autocast lowers them."""
    for adapter in model.modules():
        if isinstance(adapter, LoraLayer):
            adapter.lora_A.float()
            adapter.lora_B.float()
            adapter.cast_input_dtype_enabled = False


def _merge(module: nn.Module) -> None:
    """Put plain linear layers, with their adapters added in, in place of the adapted ones."""
    for name, adapter in list(module.named_modules()):
        if isinstance(adapter, LoraLayer):
            adapter.merge()
            module.set_submodule(name, adapter.get_base_layer())


def _embed(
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

    def convert(sample: Tensor, *parts: nn.Linear) -> Int8Linear:
        weight, bias = (torch.cat([getattr(p, name) for p in parts]) for name in ("weight", "bias"))
        return Int8Linear(weight, bias, sample)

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
        new.output.dense = convert(wide, layer.output.dense)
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
