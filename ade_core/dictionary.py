"""Dictionaries of names: counting a drug's spellings together, and marking notes by a lexicon."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

from ade_core.errors import UserError
from ade_core.paths import ASSETS
from ade_core.spans import Span, inside_word
from ade_core.tables import ReadOptions, read_table
from ade_core.tagging.notes import span_type

# Arabic keyboards' forms of Persian letters, and hiragana as katakana.
_SAME_LETTERS = str.maketrans("يكى", "یکی") | {code: code + 0x60 for code in range(0x3041, 0x3097)}
_VOICING = "\u3099\u309a"  # in Japanese these marks make another letter
_DOSE = re.compile(
    r"(?:錠|片|胶囊|颗粒|カプセル)?\s*(?:\d[\d.,/]*\s*(?:mg|mcg|µg|g|ml|мг)?)?\Z", re.I
)
_RUSSIAN_ENDING = re.compile(r"(?<=[а-я]{4})(?:ом|ем|ои|еи|[аеиуыюяь])\Z")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
_HEADINGS = {"name", "term", "label", "type", "drug", "brand", "synonym", "llt", "pt", "generic"}
_LONGEST_NAME = 8  # words


def name_key(name: str) -> str:
    """Equal for names that differ in case, width, accents, spaces, hyphens or a Russian ending."""
    letters = unicodedata.normalize("NFKD", name.casefold()).translate(_SAME_LETTERS)
    return _RUSSIAN_ENDING.sub("", "".join(c for c in letters if c.isalnum() or c in _VOICING))


def read_pairs(path: Path, options: ReadOptions = ReadOptions()) -> list[tuple[str, str]]:
    """The rows of a two-column file, with or without a header."""
    table = read_table(path, replace(options, text_column="name"))
    named = [table.find("name"), table.find("term") or table.find("type") or table.find("label")]
    columns = [name for name in named if name] if all(named) else list(table.columns)
    if len(columns) != 2:
        raise UserError(f"{path.name} needs two columns: a name as it is written, and what it is.")
    first, second = columns
    rows = [
        (a.strip(), b.strip()) for a, b in zip(table.texts(first), table.texts(second), strict=True)
    ]
    if not {first.strip().casefold(), second.strip().casefold()} & _HEADINGS:
        rows.insert(0, (first.strip(), second.strip()))
    return [row for row in rows if all(row)]


@cache
def _own_terms() -> dict[str, str]:
    return {name_key(name): term for name, term in read_pairs(ASSETS / "drugs.csv")}


@dataclass(frozen=True)
class Dictionary:
    """The user's terms come first, also for a name that ours has turned into its substance."""

    terms: Mapping[str, str]

    @classmethod
    def load(cls, path: Path | None = None, options: ReadOptions = ReadOptions()) -> Self:
        pairs = read_pairs(path, options) if path else []
        # A term is a name for itself too.
        names = [*((term, term) for _, term in pairs), *pairs]
        return cls({name_key(name): term for name, term in names})

    def term(self, span: Span) -> str:
        written = " ".join(span.text.split())
        keys = [name_key(written), name_key(_DOSE.sub("", written[:200]))]
        own = [_own_terms()[key] for key in keys if span.label == "DRUG" and key in _own_terms()]
        theirs = (self.terms[key] for key in (*keys, *map(name_key, own)) if key in self.terms)
        return next(theirs, own[0] if own else written.lower())


@dataclass(frozen=True)
class Mention:
    """A drug and an effect named in the same posts. Either is empty where a post names none."""

    drug: str
    effect: str
    rows: list[int]


def mentions(spans: Mapping[int, Sequence[Span]], dictionary: Dictionary) -> list[Mention]:
    """From each post's spans, by its row; the commonest first."""
    together = defaultdict(list)
    for row, own in spans.items():
        drugs, effects = (
            {dictionary.term(span) for span in own if span.label == label} or {""}
            for label in ("DRUG", "EFFECT")
        )
        for drug in drugs:
            for effect in effects:
                together[drug, effect].append(row)
    found = (Mention(drug, effect, rows) for (drug, effect), rows in together.items())
    return sorted(found, key=lambda m: (not (m.drug and m.effect), -len(m.rows), m.drug, m.effect))


class Lexicon:
    """Marks the longest listed name at each word, in any case."""

    def __init__(self, pairs: Iterable[tuple[str, str]], where: str) -> None:
        self._types = {
            tuple(_WORD.findall(name.casefold())): span_type(label, where) for name, label in pairs
        }
        self.labels = set(self._types.values())

    def mark(self, text: str) -> tuple[Span, ...]:
        words, spans, place = list(_WORD.finditer(text)), [], 0
        folded = tuple(word[0].casefold() for word in words)
        while place < len(words):
            stops = range(min(place + _LONGEST_NAME, len(words)), place, -1)
            stop = next((s for s in stops if folded[place:s] in self._types), place)
            if stop > place and not inside_word(text, end := words[stop - 1].end()):
                spans.append(
                    Span.of(text, words[place].start(), end, self._types[folded[place:stop]])
                )
            place = max(stop, place + 1)
        return tuple(spans)
