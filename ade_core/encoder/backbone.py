"""Loading a backbone, and handling its adapters."""

import copy
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from peft.tuners.lora import LoraLayer
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn
from transformers import AutoConfig, AutoModel, AutoTokenizer, TokenizersBackend
from transformers.utils import logging

from ade_core.errors import UserError

FAMILIES = ("xlm-roberta", "roberta", "camembert", "bert")
_XLM_MARKS = {"cls_token": "<s>", "sep_token": "</s>", "mask_token": "<mask>"}

# Cutting the backbone short is on purpose, so its report of unused weights would mislead.
logging.set_verbosity_error()
logging.disable_progress_bar()


def _damaged(folder: Path) -> UserError:
    return UserError(
        f"The backbone in {folder} is incomplete or damaged; it needs config.json, a "
        "tokenizer and safetensors weights, so delete it and fetch it again."
    )


def load(auto_class: Any, folder: Path, **options: object) -> Any:
    try:
        return auto_class.from_pretrained(folder, trust_remote_code=False, **options)
    except (OSError, ValueError, SafetensorError) as error:
        raise _damaged(folder) from error


def load_encoder(folder: Path, dtype: torch.dtype, **options: object) -> Any:
    """The word table is half of the weights, and a text needs few of its rows.

    Left in float32 it stays mapped to its file, and only those rows are ever read into memory.
    """
    model = load(AutoModel, folder, use_safetensors=True, dtype=torch.float32, **options)
    if model.config.model_type not in FAMILIES:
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
    file = folder / "tokenizer.json"
    if load(AutoConfig, folder).model_type != "xlm-roberta" or not file.exists():
        return load(AutoTokenizer, folder, split_special_tokens=True)
    # `from_pretrained` goes through this family's 250,000 words three times, which delays a start.
    try:
        return TokenizersBackend(tokenizer_file=str(file), split_special_tokens=True, **_XLM_MARKS)
    except Exception as error:  # the library has no narrower kind
        raise _damaged(folder) from error


def count_layers(folder: Path) -> int:
    config = load(AutoConfig, folder)
    if config.model_type not in FAMILIES:
        raise UserError(
            f"The backbone is a {config.model_type} model; choose one of the families "
            f"{', '.join(FAMILIES)}."
        )
    return int(config.num_hidden_layers)


def first_position(config: Any, window: int) -> int:
    """RoBERTa's family counts positions from past its padding token."""
    shifted = config.model_type in FAMILIES and config.model_type != "bert"
    first: int = config.pad_token_id + 1 if shifted else 0
    if window > (longest := getattr(config, "max_position_embeddings", window) - first):
        raise UserError(f"The backbone reads {longest} tokens at most; lower model.window.")
    return first


def keep_adapters_exact(model: nn.Module) -> None:
    """Small updates vanish in bfloat16, so adapters are float32, and autocast lowers them."""
    for adapter in model.modules():
        if isinstance(adapter, LoraLayer):
            adapter.lora_A.float()
            adapter.lora_B.float()
            adapter.cast_input_dtype_enabled = False


def merge(module: nn.Module) -> None:
    """Put plain linear layers, with their adapters added in, in place of the adapted ones."""
    for name, adapter in list(module.named_modules()):
        if isinstance(adapter, LoraLayer):
            adapter.merge()
            module.set_submodule(name, adapter.get_base_layer())


def merged(layer: nn.Module) -> Any:
    """A merged copy of a layer that has adapters; any other as it is."""
    if any(isinstance(module, LoraLayer) for module in layer.modules()):
        merge(layer := copy.deepcopy(layer))
    return layer
