"""Posts, and how a table's rows become them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ade_core.errors import UserError
from ade_core.language import detect_language, language_code
from ade_core.tables import Table
from ade_core.tables.table import as_text
from ade_core.text import words_only

MAX_CHARACTERS = 100_000
_WORDS = {"": None, "yes": 1, "no": 0, "true": 1, "false": 0, "ade": 1, "no ade": 0}
_SPLITS = {"valid": "dev", "validation": "dev", "val": "dev", "development": "dev"}


@dataclass(frozen=True)
class Post:
    text: str
    language: str = ""  # as the user gave it, until `with_language` has made it a code
    label: int | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)  # other columns, named in lower case

    @property
    def split(self) -> str:
        split = self.metadata.get("split", "").lower()
        return _SPLITS.get(split, split)


def why_unreadable(text: str) -> str:
    """The note for a text that gets no label; empty if it can be scored."""
    if not text.strip():
        return "The text is empty."
    if len(text) > MAX_CHARACTERS:
        return f"The text is longer than {MAX_CHARACTERS:,} characters; split it."
    letters = sum(map(str.isalpha, words_only(text)))
    if text.count("\ufffd") > letters / 2:
        return "The text is garbled; export it again as UTF-8."
    return "" if letters else "The text has no words."


def with_language(post: Post) -> Post:
    """The post as the network takes it: its language a code, and no half of a surrogate pair."""
    text = post.text.encode(errors="replace").decode()
    return replace(post, text=text, language=language_code(post.language) or detect_language(text))


def read_labels(table: Table) -> list[int | None]:
    if table.find("label") is None:
        raise UserError(f"{table.name} has no 'label' column; add one with 1 for an ADE, else 0.")
    labels: list[int | None] = []
    for number, cell in zip(table.row_numbers, table.texts("label"), strict=True):
        value = unicodedata.normalize("NFKC", cell).strip().lower()
        if re.fullmatch(r"[01]([.,]0+)?(e[+-]?0+)?", value):
            labels.append(int(value[0]))
        elif value in _WORDS:
            labels.append(_WORDS[value])
        else:
            shown = f"the label '{value}'" if len(value) < 16 else "a text as its label"
            raise UserError(f"Row {number} of {table.name} has {shown}; use 1 for an ADE, else 0.")
    return labels


def table_posts(table: Table, text_column: str, *, labelled: bool = False) -> list[Post]:
    """One post for each row. Labels are read, and required, only if `labelled`."""
    if table.find(text_column) is None:
        # In a file with no header the first post stands in for one, and must not be quoted.
        names = ", ".join(name if len(name) <= 24 else "…" for name in table.columns)
        raise UserError(
            f"{table.name} has no column '{text_column}' (it has: {names}); put that name above "
            "the posts, or name their column with --text-column."
        )
    labels = read_labels(table) if labelled else None
    used = {table.find(name) for name in (text_column, "language", "label")}
    others = {name.strip().lower(): table.texts(name) for name in table.columns if name not in used}
    rows = zip(table.texts(text_column), table.texts("language"), strict=True)
    return [
        Post(
            text,
            language,
            labels[row] if labels else None,
            {name: cells[row].strip() for name, cells in others.items()},
        )
        for row, (text, language) in enumerate(rows)
    ]


def subset_of(post: Post, language: str) -> str:
    """Where a post is reported: under its language, or apart as the shared task's `de_cadec`."""
    return f"{language}_cadec" if post.language.strip().lower().endswith("_cadec") else language


def as_posts(
    texts: Iterable[str | Post], language: str | Sequence[str | None] | None
) -> list[Post]:
    if isinstance(texts, str):
        raise UserError("Give a list of texts; put a single one in brackets.")
    posts = [text if isinstance(text, Post) else Post(as_text(text)) for text in texts]
    given = [language] * len(posts) if language is None or isinstance(language, str) else language
    if len(given) != len(posts):
        raise UserError(f"There are {len(posts)} texts and {len(given)} languages; give one each.")
    return [
        replace(post, language=name) if (name := as_text(cell)) else post
        for post, cell in zip(posts, given, strict=True)
    ]
