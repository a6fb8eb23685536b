"""These tests download google-t5/t5-small (240 MB)."""

import pytest

from ade_core import UserError
from ade_core.posts import Post, table_posts
from ade_core.tables import ReadOptions, Table, read_table
from tests.tiny import read_csv, write_csv
from trainer.splits import apart_from
from trainer.translation import translate_table

MODEL = "google-t5/t5-small"


def test_labels_and_groups_are_kept(ade, tmp_path):
    rows = [
        {"text": "The medicine gave me a headache. I called the doctor.", "label": 1, "group": "a"},
        {"text": "", "label": 0, "group": "b"},
        {"text": "I feel very good today.", "label": 0, "group": ""},
    ]
    source, output = write_csv(tmp_path / "in.csv", rows), tmp_path / "out.csv"
    assert (
        ade("translate", source, "-o", output, "--model", MODEL, "--to", "German", "--to", "fr")[0]
        == 0
    )
    out = read_csv(output)
    assert [(r["language"], r["label"]) for r in out] == [
        ("de", "1"),
        ("fr", "1"),
        ("de", "0"),
        ("fr", "0"),
    ]
    assert "Kopfschmerzen" in out[0]["text"] and "Arzt" in out[0]["text"]
    assert "médecin" in out[1]["text"] and out[1]["group"] == "a"
    translated = table_posts(read_table(output, ReadOptions()), "text")
    assert apart_from(translated, [Post(rows[2]["text"])]) == translated[:2]


def test_a_stopped_run_resumes(tmp_path):
    texts = [f"I took {count} tablets." for count in range(2, 22)]
    table, seen = Table("in", {"text": texts, "label": [0] * 20}, range(20)), []

    def progress(task, done, total):
        seen.append(done)
        if seen == [0, 16]:
            raise KeyboardInterrupt

    options = {"targets": ["de"], "model": MODEL, "language": "en", "progress": progress}
    with pytest.raises(KeyboardInterrupt):
        translate_table(table, tmp_path / "out.csv", **options)
    assert translate_table(table, tmp_path / "out.csv", **options) == 20
    assert seen == [0, 16, 16, 20]
    assert all(str(n) in row["text"] for n, row in enumerate(read_csv(tmp_path / "out.csv"), 2))
    with pytest.raises(UserError, match="does not translate English to Japanese"):
        translate_table(table, tmp_path / "ja.csv", **options | {"targets": ["ja"]})
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]
