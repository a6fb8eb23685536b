"""The tagger's encoder."""

import re
from collections.abc import Sequence
from pathlib import Path

import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModelForMaskedLM

from ade_core.encoder.backbone import (
    FAMILIES,
    first_position,
    keep_adapters_exact,
    load,
    load_encoder,
    merge,
)
from ade_core.encoder.int8_layers import in_int8
from ade_core.encoder.packed import embed, through
from ade_core.errors import UserError
from ade_core.settings import TaggerSettings


class TokenEncoder(nn.Module):
    """The tagger's backbone: any encoder. Those of other families than BERT's are padded."""

    def __init__(self, folder: Path, settings: TaggerSettings, dtype: torch.dtype) -> None:
        super().__init__()
        config = load(AutoConfig, folder)
        total = max(1, round(settings.depth * config.num_hidden_layers))
        self._bare = min(int(settings.trunk * config.num_hidden_layers), total - 1)
        self._folder, self._lora = folder, settings.lora_rank > 0
        config.num_hidden_layers = total
        for name in vars(config):
            if "dropout" in name:
                setattr(config, name, settings.dropout)
        self._dtype = dtype = dtype if self._lora else torch.float32
        self.model = load_encoder(folder, dtype, config=config)
        self.width: int = config.hidden_size
        self._first_position = first_position(config, settings.window)
        linear = (name for name, m in self.model.named_modules() if isinstance(m, nn.Linear))
        targets = list(filter(self._is_above_trunk, linear))
        if config.is_encoder_decoder or not targets:
            raise UserError(f"The backbone is a {config.model_type} model; choose an encoder.")
        if self._lora:
            rank, alpha = settings.lora_rank, settings.lora_alpha
            lora = LoraConfig(r=rank, lora_alpha=alpha, target_modules="|".join(targets))
            inject_adapter_in_model(lora, self.model)
            keep_adapters_exact(self.model)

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
        merge(self.model)

    def use_int8(self, sample: Sequence[Sequence[int]], origin: object) -> None:
        if self.model.config.model_type in FAMILIES:
            states = embed(self.model.embeddings, sample, self._first_position, self._dtype)
            layers = in_int8(self.model.encoder.layer, states, list(map(len, sample)), origin)
            self.model.encoder.layer = nn.ModuleList(layers)

    def _padded(self, windows: Sequence[Sequence[int]]) -> dict[str, Tensor]:
        rows = [torch.tensor(window, device=self.model.device) for window in windows]
        ids = pad_sequence(rows, batch_first=True, padding_value=-1)
        filled = ids.masked_fill(ids < 0, self.model.config.pad_token_id or 0)
        return {"input_ids": filled, "attention_mask": (ids >= 0).long()}

    def forward(self, windows: Sequence[Sequence[int]]) -> Tensor:
        """The token states of the windows, laid end to end."""
        if self.model.config.model_type in FAMILIES:
            states = embed(self.model.embeddings, windows, self._first_position, self._dtype)
            return through(self.model.encoder.layer, states, list(map(len, windows)))
        inputs = self._padded(windows)
        padded: Tensor = self.model(**inputs).last_hidden_state
        return padded[inputs["attention_mask"] == 1]


class WordGuesser(nn.Module):
    """A tagger's encoder under its backbone's masked-language head."""

    def __init__(self, encoder: TokenEncoder) -> None:
        super().__init__()
        own, self._pad = encoder.model, encoder._padded
        self.model = load(
            AutoModelForMaskedLM, encoder._folder, config=own.config, use_safetensors=True
        ).to(own.device, encoder._dtype)
        if own.config.model_type in FAMILIES:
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
