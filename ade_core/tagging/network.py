"""The tagger's model: an encoder, and a head that gives each token a tag for each type."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ade_core.device import Device, halving
from ade_core.encoder.tokens import TokenEncoder
from ade_core.progress import Progress, silent
from ade_core.settings import TaggerSettings
from ade_core.spans import TYPES, Span, repair
from ade_core.tagging import scheme
from ade_core.tagging.passages import PassageReader, Tokens
from ade_core.text import example_posts
from ade_core.windows import batches


class TagHead(nn.Module):
    """With a hidden layer, it also sees each token's neighbours, which show where a span ends."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(3 * width, hidden) if hidden else None
        self.output = nn.Linear(hidden or width, len(TYPES) * len(scheme.TAGS))
        with torch.no_grad():
            # Nearly all tokens are outside a span, which need not be learnt.
            self.output.bias.view(len(TYPES), -1)[:, scheme.OUTSIDE] = 4

    def forward(self, states: Tensor) -> Tensor:
        if self.hidden is not None:
            around = torch.cat([states.roll(1, 0), states, states.roll(-1, 0)], dim=1)
            states = nn.functional.gelu(self.hidden(around))
        logits: Tensor = self.output(states)
        return logits.view(len(states), len(TYPES), -1)


class TagNetwork(nn.Module):
    def __init__(self, backbone: Path, settings: TaggerSettings, device: Device) -> None:
        super().__init__()
        self.settings, self.device = settings, device
        self.reader = PassageReader(backbone, settings)
        self.encoder = TokenEncoder(backbone, settings, device.weights)
        self.head = TagHead(self.encoder.width, settings.head_width)
        self.to(device.kind).eval()

    def forward(self, windows: Sequence[Sequence[int]]) -> Tensor:
        """Logits of shape (tokens, types, tags), for the windows laid end to end."""
        with self.device.autocast():
            states = self.encoder(windows)
        logits: Tensor = self.head(states.float())
        return logits

    def trainable(self) -> dict[str, nn.Parameter]:
        return self.encoder.trainable("encoder") | dict(self.head.named_parameters("head"))

    @torch.no_grad()
    def put(self, weights: Mapping[str, Tensor]) -> None:
        for name, value in weights.items():
            self.get_parameter(name).copy_(value)

    @torch.no_grad()
    def freeze(self, origin: object) -> None:
        """Make it as quick as the device allows. It can no longer be trained.

        `origin` stands for its weights in the cache.
        """
        if self.device.int8:
            notes = self.reader.read(list(example_posts().values()))
            sample = [self.reader.window(note, part) for note in notes for part in note.passages]
            self.encoder.use_int8(sample, origin)
        self.encoder.merge_adapters()

    @torch.no_grad()
    def mark(self, texts: Sequence[str], progress: Progress = silent) -> list[list[Span]]:
        notes = self.eval().reader.read(texts)
        passages = [(row, part) for row, note in enumerate(notes) for part in note.passages]
        windows = [self.reader.window(notes[row], part) for row, part in passages]
        sums = [np.zeros((len(n.ids), len(TYPES), len(scheme.TAGS)), np.float32) for n in notes]
        weights = [np.zeros(len(note.ids), np.float32) for note in notes]
        done, lengths = 0, list(map(len, windows))
        for batch in batches(lengths, self.device.batch_tokens):
            progress("Marking spans, tokens", done, sum(lengths))
            found = halving(self, [windows[index] for index in batch]).log_softmax(-1).cpu()
            for index, part in zip(batch, found.split([lengths[i] for i in batch]), strict=True):
                row, passage = passages[index]
                # Where windows overlap, the one that has a token further from its edge counts more.
                places = np.arange(1, len(part) - 1)
                weight = np.minimum(places, places[::-1])
                sums[row][passage] += part[1:-1].numpy() * weight[:, None, None]
                weights[row][passage] += weight
            done += len(found)
        progress("Marking spans, tokens", done, done)
        for own, total in zip(sums, weights, strict=True):
            own[:, TYPES.index("EFFECT"), scheme.OUTSIDE] -= self.settings.effect_boost * total
        return list(map(_spans, texts, notes, sums, weights, strict=True))


def _spans(text: str, tokens: Tokens, sums: np.ndarray, weights: np.ndarray) -> list[Span]:
    read = tokens.worded[weights[tokens.worded] > 0]
    log_probabilities = sums[read] / weights[read, None, None]
    drawn = (
        Span.of(text, int(tokens.starts[first]), int(tokens.ends[stop - 1]), label, round(score, 4))
        for column, label in enumerate(TYPES)
        for first, stop, score in scheme.decode(log_probabilities[:, column])
    )
    return repair(text, drawn)
