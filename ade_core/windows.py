"""From a post to the windows of tokens that the network reads."""

import html
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ade_core.encoder.backbone import load_tokenizer
from ade_core.posts import Post
from ade_core.settings import ModelSettings
from ade_core.text import HANDLE, LINK


@dataclass(frozen=True)
class Reading:
    windows: tuple[tuple[int, ...], ...]
    language: str
    cut: bool

    @property
    def tokens(self) -> int:
        return sum(map(len, self.windows))


def tidy(text: str) -> str:
    """Drop what costs many tokens and says nothing: links, names of users, shouting."""
    text = HANDLE.sub("@user", LINK.sub(" ", html.unescape(text)))
    text = re.sub(r"@user(?:\s+@user)+", "@user", text)
    shouting = sum(map(str.isupper, text)) > max(sum(map(str.islower, text)), len(text) / 3)
    return " ".join((text.lower() if shouting else text).split())


def window_starts(tokens: int, room: int, overlap: int) -> list[int]:
    """The fewest evenly spaced windows that cover all tokens and overlap by `overlap` or more."""
    if tokens <= room:
        return [0]
    steps = math.ceil((tokens - room) / (room - min(overlap, room // 2)))
    return [step * (tokens - room) // steps for step in range(steps + 1)]


class Reader:
    def __init__(self, backbone: Path, settings: ModelSettings) -> None:
        self._tokenizer = load_tokenizer(backbone)
        self._settings = settings

    def _encode(self, texts: list[str]) -> list[list[int]]:
        if not any(texts):
            return [[] for _ in texts]
        ids: list[list[int]] = self._tokenizer(texts, add_special_tokens=False)["input_ids"]
        return ids

    def _metadata(self, post: Post) -> str:
        values = {**post.metadata, "language": post.language}
        return " ".join(
            f"[{'LANG' if column == 'language' else column.upper()}_{values.get(column) or 'unk'}]"
            for column in self._settings.metadata
        )

    def read(self, posts: Sequence[Post]) -> list[Reading]:
        settings = self._settings
        first, last = self._tokenizer.cls_token_id, self._tokenizer.sep_token_id
        bodies = self._encode([tidy(p.text) if settings.tidy_text else p.text for p in posts])
        prefixes = self._encode([self._metadata(post) for post in posts])
        readings = []
        for post, prefix, body in zip(posts, prefixes, bodies, strict=True):
            opening = (first, *prefix[: settings.window // 2])
            room = settings.window - len(opening) - 1
            starts = window_starts(len(body), room, settings.overlap)
            kept = starts if settings.read_whole_post else starts[:1]
            windows = tuple((*opening, *body[start : start + room], last) for start in kept)
            readings.append(Reading(windows, post.language, cut=len(kept) < len(starts)))
        return readings


def batches(lengths: Sequence[int], tokens: int) -> Iterator[list[int]]:
    """Indices, sorted by length, in batches of about `tokens` tokens."""
    batch: list[int] = []
    size = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and size + lengths[index] > tokens:
            yield batch
            batch, size = [], 0
        batch.append(index)
        size += lengths[index]
    if batch:
        yield batch
