"""Loading a backbone, and handling its adapters."""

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

# Cutting the backbone short is on purpose, so its report of unused weights would mislead.
logging.set_verbosity_error()
logging.disable_progress_bar()


def load(auto_class: Any, folder: Path, **options: object) -> Any:
    try:
        return auto_class.from_pretrained(folder, trust_remote_code=False, **options)
    except (OSError, ValueError, SafetensorError) as error:
        raise UserError(
            f"The backbone in {folder} is incomplete or damaged; it needs config.json, a "
            "tokenizer and safetensors weights, so delete it and fetch it again."
        ) from error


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
    family = load(AutoConfig, folder).model_type
    if family == "xlm-roberta" and (folder / "tokenizer.json").exists():
        # This family's own class builds its 250,000 words twice, which delays every start.
        marks = {"cls_token": "<s>", "sep_token": "</s>", "mask_token": "<mask>"}
        return load(TokenizersBackend, folder, split_special_tokens=True, **marks)
    return load(AutoTokenizer, folder, split_special_tokens=True)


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
