"""The one model class: an encoder, a head, and a slot that holds one fold's weights at a time."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from ade_core.device import Device
from ade_core.encoder.grid import Grid
from ade_core.encoder.posts import Encoder
from ade_core.errors import UserError
from ade_core.exits import Exit
from ade_core.metrics import Array
from ade_core.settings import Layers, ModelSettings
from ade_core.windows import Reading, batches

type Weights = dict[str, Tensor]


def snapshot(parameters: Mapping[str, Tensor]) -> Weights:
    return {name: value.detach().cpu().clone() for name, value in parameters.items()}


def stored(weights: Mapping[str, Tensor]) -> bytes:
    return save({name: value.half() for name, value in weights.items()})


def fitting_weights(files: Sequence[bytes], slots: Mapping[str, Tensor]) -> list[Weights]:
    """The tensors of each file. The first, with any one of the others, must fill the slots."""
    try:
        first, *others = map(load, files)
    except SafetensorError as error:
        raise UserError("The bundle's weights are damaged; train it again.") from error
    for other in others or [{}]:
        shapes = {name: value.shape for name, value in (first | other).items()}
        if shapes != {name: slot.shape for name, slot in slots.items()}:
            raise UserError(
                "The bundle's weights do not fit its backbone; use the backbone and manifest "
                "that it was trained with."
            )
    return [first, *others]


def window_lengths(readings: Sequence[Reading]) -> list[int]:
    return [len(window) for reading in readings for window in reading.windows]


def _most_suspicious(readings: Sequence[Reading], odds: Tensor) -> Tensor:
    """A post is as much an ADE as the most suspicious of its windows."""
    return Grid([len(reading.windows) for reading in readings], odds.device).highest(odds.detach())


class Head(nn.Module):
    """Turns each window's token states into one pooled state and two logits."""

    def __init__(self, settings: ModelSettings, width: int, languages: int) -> None:
        super().__init__()
        self._first_token = settings.pooling == "first"
        self.language = None
        if settings.language_width:
            self.language = nn.Sequential(
                # Row 0 is `unk`, which stays at zero: an unseen language is judged by its text.
                nn.Embedding(languages + 1, settings.language_width, padding_idx=0),
                nn.Linear(settings.language_width, width),
            )
        self.dropout = nn.Dropout(settings.head_dropout)
        self.output = nn.Linear(width, 2)

    def forward(self, states: Tensor, lengths: list[int], rows: Tensor) -> tuple[Tensor, Tensor]:
        grid = Grid(lengths, states.device)
        windows = grid.spread(states).float()
        pooled = windows[:, 0] if self._first_token else grid.mean(windows)
        if self.language is not None:
            pooled = pooled + self.language(rows)
        return self.output(self.dropout(pooled)), pooled


class Network(nn.Module):
    def __init__(
        self,
        backbone: Path,
        settings: ModelSettings,
        layers: Layers,
        languages: Sequence[str],
        device: Device,
    ) -> None:
        super().__init__()
        self.settings, self.layers, self.device = settings, layers, device
        self._language_rows = {language: row for row, language in enumerate(languages, 1)}
        self.encoder = Encoder(backbone, settings, layers, device.weights)
        self.head = Head(settings, self.encoder.width, len(languages))
        self.exits = nn.ModuleDict({str(layer): Exit(self.encoder.width) for layer in layers.exits})
        self.to(device.kind).eval()

    def trunk(self, readings: Sequence[Reading], depth: int) -> Tensor:
        """Token states after the lowest `depth` layers."""
        windows = [window for reading in readings for window in reading.windows]
        return self._climb(readings, self.encoder.embed(windows), range(depth))

    def _climb(self, readings: Sequence[Reading], states: Tensor, layers: range) -> Tensor:
        with self.device.autocast():
            climbed: Tensor = self.encoder(states, window_lengths(readings), layers)
        return climbed

    def forward(
        self, readings: Sequence[Reading], states: Tensor, depth: int
    ) -> tuple[Tensor, Tensor]:
        """Each post's log-odds of an ADE and its pooled state, from the trunk's output."""
        states = self._climb(readings, states, range(depth, self.layers.total))
        return self.conclude(self.head, readings, states)

    def conclude(
        self, head: Head, readings: Sequence[Reading], states: Tensor
    ) -> tuple[Tensor, Tensor]:
        rows = [self._language_rows.get(r.language, 0) for r in readings for _ in r.windows]
        logits, pooled = head(
            states, window_lengths(readings), torch.tensor(rows, device=states.device)
        )
        odds = logits[:, 1] - logits[:, 0]
        top = _most_suspicious(readings, odds)
        return odds[top], pooled[top]

    def estimate(self, layer: int, readings: Sequence[Reading], states: Tensor) -> Tensor:
        """Each post's log-odds, by the exit that follows `layer` layers."""
        odds: Tensor = self.exits[str(layer)](states, window_lengths(readings))
        return odds[_most_suspicious(readings, odds)]

    def past_exits(
        self, readings: Sequence[Reading], states: Tensor, depth: int
    ) -> tuple[list[Tensor], Tensor, int]:
        """Go on from `depth` layers to the last exit: the estimates, and the states and depth."""
        estimates = []
        for layer in self.layers.exits:
            if layer > depth:
                states, depth = self._climb(readings, states, range(depth, layer)), layer
                estimates.append(self.estimate(layer, readings, states))
        return estimates, states, depth

    @torch.no_grad()
    def exit_odds(self, readings: Sequence[Reading]) -> Array:
        """(posts, exits)"""
        odds = np.zeros((len(readings), len(self.exits)))
        lengths = [reading.tokens for reading in readings] if self.exits else []
        for batch in batches(lengths, self.device.batch_tokens):
            chosen = [readings[index] for index in batch]
            estimates, _, _ = self.eval().past_exits(chosen, self.trunk(chosen, 0), 0)
            odds[batch] = torch.stack(estimates, dim=1).cpu().numpy()
        return odds

    def adapters(self, layers: range) -> Iterator[tuple[str, nn.Parameter]]:
        for index in layers:
            named = self.encoder.layers[index].named_parameters(f"encoder.layers.{index}")
            yield from ((name, value) for name, value in named if "lora_" in name)

    def above(self, depth: int) -> dict[str, nn.Parameter]:
        """What training can change above a trunk of `depth` layers: adapters, exits, the head."""
        found = dict(self.adapters(range(depth, self.layers.total)))
        for layer in self.layers.exits:
            if layer > depth:
                found.update(self.exits[str(layer)].named_parameters(f"exits.{layer}"))
        return found | dict(self.head.named_parameters("head"))

    @torch.no_grad()
    def put(self, weights: Mapping[str, Tensor]) -> None:
        for name, value in weights.items():
            self.get_parameter(name).copy_(value)

    def reset(self, depth: int) -> None:
        """Draw all that lies above a trunk of `depth` layers afresh from torch's generator."""
        self.encoder.reset_adapters(range(depth, self.layers.total))
        self.head = Head(self.settings, self.encoder.width, len(self._language_rows))
        self.exits.update(
            {str(n): Exit(self.encoder.width) for n in self.layers.exits if n > depth}
        )
        self.to(self.device.kind)

    def load(self, files: Sequence[bytes]) -> list[Weights]:
        """Take in the weights that a bundle's folds share, and return each fold's."""
        shared, *folds = fitting_weights(files, self.above(self.layers.bare))
        self.put(shared)
        return folds
