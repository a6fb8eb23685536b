"""Notes: texts with the spans that someone marked in them."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ade_core.errors import UserError
from ade_core.posts import Post, table_posts
from ade_core.spans import TYPES, Span
from ade_core.tables import Table

LAB_LABELS = {"DRUG": "FARMACO", "DISEASE": "ENFERMEDAD"}
_OFFSET = re.compile(r"([0-9]{1,9})(?:\.0+)?")
_LABELS = {
    **{label: label for label in TYPES},
    **{theirs: ours for ours, theirs in LAB_LABELS.items()},
    **{"CHEM": "DRUG", "CHEMICAL": "DRUG", "DISO": "DISEASE", "ADR": "EFFECT", "ADE": "EFFECT"},
}


@dataclass(frozen=True)
class Note:
    id: str
    text: str
    language: str = ""
    spans: tuple[Span, ...] = ()
    # The types that are marked throughout. Of any other, the lack of a span says nothing.
    labelled: tuple[str, ...] = ()
    split: str = ""
    group: str = ""
    source: str = ""

    @property
    def post(self) -> Post:
        return Post(self.text, self.language, metadata={"group": self.group})


def in_order(labels: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(labels), key=TYPES.index))


def span_type(name: object, where: str) -> str:
    if (label := _LABELS.get(str(name).strip().upper())) is None:
        raise UserError(
            f"{where} has a span of the type '{str(name)[:24]}'; use {', '.join(TYPES)}."
        )
    return label


def read_span(text: str, fields: object, where: str) -> Span:
    """From `{"start", "end", "label"}` or `[start, end, label]`."""
    if isinstance(fields, list | tuple):
        fields = dict(zip(("start", "end", "label"), fields, strict=False))
    if not isinstance(fields, Mapping):
        raise UserError(f"{where} has a malformed span; give its start, end and label.")
    edges = [_OFFSET.fullmatch(str(fields.get(name))) for name in ("start", "end")]
    start, end = (int(edge[1]) if edge else -1 for edge in edges)
    if not 0 <= start < end <= len(text):
        raise UserError(f"{where} has a span that is not within its text; mend its start and end.")
    score = fields.get("score")
    label = span_type(fields.get("label"), where)
    span = Span.of(text, start, end, label, score if isinstance(score, float) else None)
    if str(fields.get("text") or span.text).split() != span.text.split():
        raise UserError(
            f"{where} has a span at {start} whose words are not those at its offsets; count "
            "offsets in code points, with the text's own line ends."
        )
    return span


def listed(cell: object, where: str, column: str) -> list[object] | None:
    """A cell that holds a list; in CSV and Excel, as JSON."""
    if cell is None or cell == "":
        return None
    try:
        items = json.loads(cell) if isinstance(cell, str) else cell
    except ValueError, RecursionError:
        items = None
    if not isinstance(items, list):
        raise UserError(f"{where} has no list in '{column}'; write a JSON list, or [] for none.")
    return items


def table_notes(table: Table, text_column: str) -> list[Note]:
    """Without a `labelled` column, a file marks throughout each type that it marks anywhere."""

    def cells(name: str) -> list[object]:
        column = table.find(name)
        return list(table.columns[column]) if column else [None] * len(table)

    rows = []
    posts = table_posts(table, text_column)
    for number, post, marks, types in zip(
        table.row_numbers, posts, cells("spans"), cells("labelled"), strict=True
    ):
        where = f"Row {number} of {table.name}"
        given, named = listed(marks, where, "spans"), listed(types, where, "labelled")
        spans = tuple(sorted({read_span(post.text, item, where) for item in given or ()}))
        labelled = None if named is None else in_order(span_type(n, where) for n in named)
        rows.append((number, post, spans, () if given is None else labelled))
    anywhere = in_order(span.label for _, _, spans, _ in rows for span in spans)
    return [
        Note(
            id=post.metadata.get("id") or str(number),
            text=post.text,
            language=post.language,
            spans=spans,
            labelled=anywhere if labelled is None else labelled,
            split=post.split,
            group=post.metadata.get("group", ""),
            source=post.metadata.get("source") or table.name.rsplit(".", 1)[0],
        )
        for number, post, spans, labelled in rows
    ]
