"""Our own parsers give a result or a UserError, whatever they are handed."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ade_app.dialects import read_dialect
from ade_core import UserError
from ade_core.dictionary import Dictionary
from ade_core.posts import table_posts
from ade_core.tables import ReadOptions, Table, read_table, write_table
from ade_core.tagging.files import read_notes
from ade_core.tagging.notes import table_notes

WORDS = ["text", "label", "spans", "labelled", "start", "end", "DRUG", "ADE", "1", "0 3", "T1", "²"]
LAB = "filename\tlabel\tstart_span\tend_span\ttext\n"
SOUP = st.lists(
    st.sampled_from([*WORDS, *",;\t\n\r\"' []{}:\0é薬\ufeff", LAB, "a"]), max_size=25
).map("".join)
KEYS = st.sampled_from(
    [*WORDS, "data", "annotations", "result", "value", "choices", "labels", "entities"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 4) | st.floats() | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    (folder / "a.txt").write_text("abc def")
    return folder


def read_fully(table):
    assert all(len(cells) == len(table) for cells in table.columns.values())
    with suppress(UserError):
        assert len(table_posts(table, "text", labelled=True)) == len(table)
    for note in table_notes(table, "text"):
        assert all(note.text[span.start : span.end] == span.text for span in note.spans)


@settings(max_examples=250)
@given(content=SOUP.map(str.encode) | st.binary(max_size=30))
def test_text_formats(folder, content):
    for name, read in {
        "b.csv": lambda path: read_fully(read_table(path, ReadOptions())),
        "b.tsv": lambda path: read_notes(path, ReadOptions()),
        "a.ann": lambda path: read_notes(folder, ReadOptions()),
        "c.csv": Dictionary.load,
    }.items():
        (folder / name).write_bytes(content)
        with suppress(UserError):
            read(folder / name)


@settings(max_examples=250)
@given(record=st.dictionaries(KEYS, VALUES, max_size=4), value=VALUES)
def test_json_formats(folder, record, value):
    (folder / "a.jsonl").write_text(json.dumps({"text": "abc def"} | record))
    task = {"data": {"text": "abc def"}, "annotations": [{"result": [{"value": value}]}]}
    (folder / "a.json").write_text(json.dumps([task | record]))
    for read in (
        lambda: read_table(folder / "a.jsonl", ReadOptions()),
        lambda: read_dialect(folder / "a.jsonl", "doccano", ReadOptions()),
        lambda: read_dialect(folder / "a.json", "label-studio", ReadOptions()),
    ):
        with suppress(UserError):
            read_fully(read())


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
@given(place=st.floats(0, 0.999), byte=st.integers(0, 255))
def test_damaged_binary_formats(folder, suffix, place, byte):
    write_table(Table("in", {"text": ["abc", "def"]}, [2, 3]), path := folder / f"a{suffix}")
    content = bytearray(path.read_bytes())
    content[int(place * len(content))] = byte
    path.write_bytes(content)
    with suppress(UserError):
        read_fully(read_table(path, ReadOptions()))
