"""The tagger's tasks for the training loop: tags, and masked words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ade_core.encoder.tokens import WordGuesser
from ade_core.errors import UserError
from ade_core.metrics import Array
from ade_core.network import Weights
from ade_core.spans import TYPES
from ade_core.tagging import scheme
from ade_core.tagging.matching import Matches, judged, match
from ade_core.tagging.network import TagNetwork
from ade_core.tagging.notes import Note
from ade_core.tagging.passages import PassageReader, Tokens
from trainer.recipe import NoteSettings, TaggerRecipe

_MASKED_SHARE = 0.15
_WATCHED_TOKENS = 4  # of each kind in a batch: in a span, and outside


@dataclass(frozen=True)
class _Example:
    window: tuple[int, ...]
    tags: Array  # (tokens, types)
    draws: float


def _tags(note: Note, tokens: Tokens) -> Array:
    tags = np.full((len(tokens.ids), len(TYPES)), scheme.UNTAUGHT)
    for column, label in enumerate(TYPES):
        runs = [
            (
                int(tokens.ends.searchsorted(s.start, "right")),
                int(tokens.starts.searchsorted(s.end)),
            )
            for s in note.spans
            if s.label == label
        ]
        complete = label in note.labelled
        tags[tokens.worded, column] = scheme.encode(runs, len(tokens.worded), complete=complete)
    return tags


def _examples(
    notes: Sequence[Note], reader: PassageReader, settings: NoteSettings
) -> Iterator[_Example]:
    for note, tokens in zip(notes, reader.read([note.text for note in notes]), strict=True):
        tags, weight = _tags(note, tokens), settings.source_weights.get(note.source, 1)
        for passage in tokens.passages:
            own = np.pad(tags[passage], ((1, 1), (0, 0)), constant_values=scheme.UNTAUGHT)
            if own.max() != scheme.UNTAUGHT:
                empty = own.max() == scheme.OUTSIDE and len(tokens.passages) > 1
                draws = weight * (settings.empty_weight if empty else 1)
                yield _Example(reader.window(tokens, passage), own, draws)


class Marking:
    def __init__(
        self, network: TagNetwork, notes: Sequence[Note], dev: Sequence[Note], recipe: TaggerRecipe
    ) -> None:
        self._examples = list(_examples(notes, network.reader, recipe.data))
        self._dev, self._choose_by = dev, recipe.choose_by
        self.network: Any = network
        self.draws: Sequence[float] = [example.draws for example in self._examples]
        if not sum(self.draws):
            raise UserError("A stage has no marked text to learn from; give notes with spans.")

    def begin(self, start: Weights | None) -> dict[str, nn.Parameter]:
        self.network.put(start)
        return dict(self.network.trainable())

    def loss(self, examples: Sequence[int]) -> tuple[Tensor, list[tuple[float, int]]]:
        batch = [self._examples[index] for index in examples]
        logits = self.network([example.window for example in batch]).flatten(0, 1)
        tags = torch.from_numpy(np.concatenate([e.tags for e in batch])).flatten().to(logits.device)
        # Divided by tokens, so that a tag weighs the same however many types its corpus marks.
        loss = cross_entropy(logits, tags, reduction="sum") * len(TYPES) / len(tags)
        scores, watched = -logits.detach().log_softmax(-1)[:, scheme.OUTSIDE], []
        for label, kind in enumerate((tags == scheme.OUTSIDE, tags > scheme.OUTSIDE)):
            drawn = scores[kind][torch.randperm(int(kind.sum()))[:_WATCHED_TOKENS]]
            watched += [(score, label) for score in drawn.tolist()]
        return loss, watched

    def judge(self) -> tuple[float, float]:
        found = self.network.mark([note.text for note in self._dev])
        pairs = zip(self._dev, found, strict=True)
        f1 = sum((match(n.spans, judged(n, spans)) for n, spans in pairs), Matches()).f1
        figure = f1["strict"] if self._choose_by == "strict" else sum(f1.values()) / len(f1)
        # Spans have no ranking; a tagger that finds none of them stands at chance.
        return figure, 1.0 if f1["partial"] else 0.5


class Guessing:
    """Masked-language-model training. Every twentieth passage is kept back to pick the epoch."""

    def __init__(self, network: TagNetwork, notes: Sequence[Note]) -> None:
        reader = network.reader
        if reader.mask_id is None:
            raise UserError(
                "The backbone has no mask token; take [masked_words] out of the recipe."
            )
        read = reader.read([note.text for note in notes])
        windows = [reader.window(tokens, part) for tokens in read for part in tokens.passages]
        self._dev = windows[::20]
        self._windows = [w for index, w in enumerate(windows) if index % 20] or windows
        self._guesser = WordGuesser(network.encoder)
        self.network: Any = network
        self.draws: Sequence[float] = [1] * len(self._windows)

    def begin(self, start: Weights | None) -> dict[str, nn.Parameter]:
        self.network.put(start)
        return dict(self.network.trainable())

    def _loss(self, windows: Sequence[Sequence[int]], generator: torch.Generator | None) -> Tensor:
        """As in BERT: of the chosen tokens 80% are masked, 10% swapped and 10% left."""
        lengths = list(map(len, windows))
        ids = torch.tensor([token for window in windows for token in window])
        inner = torch.cat([torch.arange(n) % (n - 1) > 0 for n in lengths]).nonzero()[:, 0]
        inner = inner[torch.randperm(len(inner), generator=generator)]
        places = inner[: math.ceil(_MASKED_SHARE * len(inner))]
        shown, tenth = ids.clone(), len(places) // 10
        shown[places[2 * tenth :]] = self.network.reader.mask_id
        shown[places[:tenth]] = ids[inner[len(inner) - tenth :]]
        with self.network.device.autocast():
            logits = self._guesser([part.tolist() for part in shown.split(lengths)], places)
        return cross_entropy(logits.float(), ids[places].to(logits.device))

    def loss(self, examples: Sequence[int]) -> tuple[Tensor, list[tuple[float, int]]]:
        return self._loss([self._windows[index] for index in examples], None), []

    @torch.no_grad()
    def judge(self) -> tuple[float, float]:
        """The typical probability given to a masked word."""
        self.network.eval()
        self._guesser.eval()
        generator = torch.Generator().manual_seed(0)
        parts = batched(self._dev, 8, strict=False)
        return math.exp(-np.mean([float(self._loss(part, generator)) for part in parts])), 1.0
