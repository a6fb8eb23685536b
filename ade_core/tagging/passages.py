"""From a note to its tokens, and to the passages of them that the network reads at once."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from ade_core.encoder.backbone import load_tokenizer
from ade_core.metrics import Array
from ade_core.settings import TaggerSettings
from ade_core.text import sentences
from ade_core.windows import window_starts

# Tokenizers drop these, and then miscount offsets; a space keeps every offset in its place.
_UNSEEN = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u200b-\u200f\u202a-\u202e\u2060-\u2069\ud800-\udfff\ufeff\ufffd]"
)
_LINE_BREAK = re.compile(r"[\r\n]\s*")


@dataclass(frozen=True)
class Tokens:
    ids: list[int]
    worded: Array  # the tokens that stand for characters, and so get tags
    starts: Array  # of the worded tokens, in the note's text
    ends: Array
    passages: list[slice]


class PassageReader:
    def __init__(self, backbone: Path, settings: TaggerSettings) -> None:
        self._tokenizer = load_tokenizer(backbone)
        self._settings = settings
        self._first: int = self._tokenizer.cls_token_id
        self._last: int = self._tokenizer.sep_token_id
        self.mask_id: int | None = self._tokenizer.mask_token_id

    def window(self, tokens: Tokens, passage: slice) -> tuple[int, ...]:
        return (self._first, *tokens.ids[passage], self._last)

    def read(self, texts: Sequence[str]) -> list[Tokens]:
        if not texts:
            return []
        plain = [_UNSEEN.sub(" ", text) for text in texts]
        encoded = self._tokenizer(plain, add_special_tokens=False, return_offsets_mapping=True)
        return list(
            map(self._tokens, texts, plain, encoded.input_ids, encoded.offset_mapping, strict=True)
        )

    def _tokens(
        self, text: str, plain: str, ids: list[int], offsets: list[tuple[int, int]]
    ) -> Tokens:
        ends = np.array([end for _, end in offsets], dtype=int)
        starts = ends - np.array([len(plain[a:b].lstrip()) for a, b in offsets], dtype=int)
        # A lone space token overlaps the token after it.
        spaces = np.array([t == "▁" for t in self._tokenizer.convert_ids_to_tokens(ids)], bool)
        ends = np.where(spaces, starts, ends)
        # Notes list things line by line with no punctuation, so a break becomes a separator.
        breaks = np.unique(np.searchsorted(starts, [m.start() for m in _LINE_BREAK.finditer(text)]))
        breaks = breaks[(breaks > 0) & (breaks < len(ids))]
        ids = np.insert(np.array(ids, dtype=int), breaks, self._last).tolist()
        starts, ends = (np.insert(edges, breaks, ends[breaks - 1]) for edges in (starts, ends))
        # A stop before a small letter is an abbreviation's, as in "S. aureus".
        openings = [
            start
            for (_, end), (start, _) in pairwise(sentences(text))
            if not text[start].islower() or _LINE_BREAK.search(text, end, start)
        ]
        cuts = sorted({0, *np.searchsorted(starts, openings).tolist(), len(ids)})
        worded = np.flatnonzero(starts < ends)
        return Tokens(ids, worded, starts[worded], ends[worded], list(self._passages(cuts)))

    def _passages(self, cuts: list[int]) -> Iterator[slice]:
        split, room = self._settings.split, self._settings.window - 2
        if split == "passages":
            kept = cuts[:1]
            for cut, following in pairwise(cuts[1:]):
                if following - kept[-1] > room:
                    kept.append(cut)
            cuts = sorted({*kept, cuts[-1]})
        elif split != "sentences":
            cuts = sorted({0, min(cuts[-1], room) if split == "cut" else cuts[-1]})
        for first, stop in pairwise(cuts):
            for start in window_starts(stop - first, room, self._settings.overlap):
                yield slice(first + start, min(first + start + room, stop))
