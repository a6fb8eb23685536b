"""Reviews as Label Studio and doccano write them, to and from a table of our own columns."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from ade_core.errors import UserError
from ade_core.paths import staged
from ade_core.tables import ReadOptions, Table, read_table, read_text, write_table

FORMATS = {"label-studio": ".json", "doccano": ".jsonl"}
_CHOICES = {1: "ADE", 0: "No ADE"}
_KEPT = ("id", "language", "split", "group")


class _Value(BaseModel):
    choices: list[str] = []
    labels: list[str] = []
    start: int | None = None
    end: int | None = None
    text: str | list[str] | None = None


class _Result(BaseModel):
    value: _Value = _Value()


class _Annotation(BaseModel):
    result: list[_Result] = []
    was_cancelled: bool = False
    completed_by: int | str | dict[str, Any] | None = None

    @property
    def author(self) -> str:
        by = self.completed_by
        return str(by.get("email") or by.get("id") if isinstance(by, dict) else by or "")


class _Task(BaseModel):
    data: dict[str, Any]
    annotations: list[_Annotation] = Field(default_factory=list)


def _table(name: str, rows: Sequence[tuple[int, dict[str, Any]]]) -> Table:
    names = dict.fromkeys(key for _, row in rows for key in row)
    columns = {key: [row.get(key) for _, row in rows] for key in names}
    return Table(name, columns, [number for number, _ in rows])


def _one_choice(choices: Sequence[object], where: str) -> object:
    if len(choices) > 1:
        raise UserError(f"{where} has several classes; keep one, ADE or No ADE.")
    return choices[0] if choices else None


def _label_studio_rows(path: Path, options: ReadOptions) -> Iterator[tuple[int, dict[str, Any]]]:
    try:
        tasks = TypeAdapter(list[_Task]).validate_python(
            json.loads(read_text(path, options.encoding))
        )
    except ValueError, ValidationError, RecursionError:
        raise UserError(
            f"{path.name} is not Label Studio's JSON; export as JSON there, not JSON-MIN."
        ) from None
    several = len({a.author for task in tasks for a in task.annotations}) > 1
    for number, task in enumerate(tasks, 1):
        post = {
            key: task.data.get(key) for key in (options.text_column, *_KEPT) if key in task.data
        }
        annotations = [a for a in task.annotations if not a.was_cancelled] or [_Annotation()]
        for annotation in annotations:
            values = [result.value for result in annotation.result]
            spans = [
                {"start": value.start, "end": value.end, "label": label}
                # Label Studio writes a line break in a span's words as a backslash and an n.
                | ({} if "\\n" in str(value.text) else {"text": value.text})
                for value in values
                for label in value.labels
            ]
            choices = [choice for value in values for choice in value.choices]
            label = _one_choice(choices, f"Task {number} of {path.name}")
            author = annotation.author if several else ""
            yield number, post | {"label": label, "spans": spans or None, "annotator": author}


def _doccano_rows(path: Path, options: ReadOptions) -> Iterator[tuple[int, dict[str, Any]]]:
    """Its kinds of project put classes and spans under different keys."""
    table = read_table(path, options)
    for place, number in enumerate(table.row_numbers):
        row = {name: cells[place] for name, cells in table.columns.items()}
        marks = (row.get(key) for key in ("label", "labels", "cats", "entities"))
        items = [i for m in marks if m is not None for i in (m if isinstance(m, list) else [m])]
        spans = [
            [i.get("start_offset"), i.get("end_offset"), i.get("label")]
            if isinstance(i, dict)
            else i
            for i in items
            if isinstance(i, list | dict)
        ]
        classes = list(dict.fromkeys(i for i in items if not isinstance(i, list | dict)))
        label = _one_choice(classes, f"Line {number} of {path.name}")
        post = {key: row[key] for key in (options.text_column, *_KEPT) if key in row}
        yield number, post | {"label": label, "spans": spans or None}


def read_dialect(path: Path, dialect: str, options: ReadOptions) -> Table:
    rows = _label_studio_rows if dialect == "label-studio" else _doccano_rows
    return _table(path.name, list(rows(path, options)))


def _task(row: dict[str, Any]) -> dict[str, Any]:
    def result(name: str, kind: str, value: dict[str, Any]) -> dict[str, Any]:
        return {"from_name": name, "to_name": "text", "type": kind, "value": value}

    results = [result("label", "choices", {"choices": [_CHOICES[row["label"]]]})]
    for span in row["spans"] or ():
        place = {key: span[key] for key in ("start", "end", "text")}
        results.append(result("spans", "labels", place | {"labels": [span["label"]]}))
    data = {key: row[key] for key in ("text", *_KEPT)}
    return {"data": data, "annotations": [{"result": results}]}


def write_dialect(table: Table, dialect: str, path: Path) -> None:
    if path.suffix.lower() != FORMATS[dialect]:
        raise UserError(f"That format is written to a {FORMATS[dialect]} file; rename the output.")
    rows = [
        dict(zip(table.columns, c, strict=True)) for c in zip(*table.columns.values(), strict=True)
    ]
    if dialect == "label-studio":
        with staged(path) as draft:
            content = json.dumps(list(map(_task, rows)), ensure_ascii=False, indent=1)
            draft.write_text(content, encoding="utf-8", errors="backslashreplace")
        return
    columns = {key: table.columns[key] for key in ("text", *_KEPT)}
    columns["label"] = [[_CHOICES[row["label"]]] for row in rows]
    columns["entities"] = [
        [[s["start"], s["end"], s["label"]] for s in row["spans"] or ()] for row in rows
    ]
    write_table(Table(table.name, columns, table.row_numbers), path)
