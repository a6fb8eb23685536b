import json
from pathlib import Path

import pytest

from ade_core import Classifier, Tagger
from ade_core.text import masked
from storage.database import Database
from storage.findings import findings, settled_posts
from tests.tiny import ADE, NO_ADE, make_rows, read_csv, write_csv, write_notes
from trainer.data import load_data

pytestmark = pytest.mark.usefixtures("tiny_models")


def test_import_twice_then_export_what_train_takes(ade, tmp_path, quick):
    rows = [
        *make_rows(100),
        {"id": "007", "text": "=1+1\r\n NA ", "language": "en", "label": "yes"},
    ]
    file = write_csv(tmp_path / "in.csv", rows)
    assert "new posts: 101, new reviews: 101" in ade("review", "import", file, "--reviewer", "a")[1]
    assert "new posts: 0, new reviews: 0" in ade("review", "import", file, "--reviewer", "a")[1]
    assert ade("review", "export", "-o", "out.csv")[0] == 0
    exported = read_csv(tmp_path / "out.csv")
    assert [row["text"] for row in exported[:-1]] == [row["text"] for row in rows[:-1]]
    assert (exported[-1]["id"], exported[-1]["text"]) == ("007", "'=1+1\r\n NA ")
    held = {row["text"] for row in exported if row["split"] == "test"}
    data = load_data([tmp_path / "out.csv"], quick())
    assert 10 < len(held) < 30 and held.isdisjoint(post.text for post in data.train + data.dev)
    copy = Path(ade("review", "backup")[1].strip())
    assert len(settled_posts(Database(copy))) == 101


def test_rows_that_settle_nothing_are_kept_and_counted(ade, tmp_path):
    (tmp_path / "in.csv").write_text("text,label\nboth,1\nboth,0\nnone,\n,1\nfine,0\n")
    out = ade("review", "import", "in.csv", "--reviewer", "a")[1]
    assert "left out: 1" in out and "in the queues: 1" in out and "for a ruling: 1" in out
    assert findings(Database()).statuses == {"unsure": 1, "settled": 1}


def test_a_bad_row_stores_nothing(ade, tmp_path):
    write_csv(tmp_path / "in.csv", [*make_rows(600), {"text": "a", "label": "maybe"}])
    assert "Row 602" in ade("review", "import", "in.csv", "--reviewer", "a")[2]
    assert settled_posts(Database()) == []


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.json", ["--format", "label-studio"]),
        ("a.jsonl", ["--format", "doccano"]),
        ("a.xlsx", []),
    ],
)
def test_an_export_can_be_imported_elsewhere(ade, tmp_path, monkeypatch, name, options):
    def stored():
        return [(s.post, s.note.spans) for s in settled_posts(Database())]

    rows = [row | {"text": f"😀\n{row['text']}"} for row in make_rows(12)]
    ade("review", "import", write_notes(tmp_path / "in.jsonl", rows), "--reviewer", "a")
    before = stored()
    ade("review", "export", "-o", name, *options)
    monkeypatch.setenv("ADE_HOME", str(tmp_path / "elsewhere"))
    assert ade("review", "import", name, "--reviewer", "b", *options)[0] == 0
    assert stored() == before and len(before) == 12 and all(spans for _, spans in before)


def test_label_studios_annotators_are_different_reviewers(ade, tmp_path):
    def annotation(by, choice, **more):
        return {"completed_by": by, "result": [{"value": {"choices": [choice]}}], **more}

    tasks = [
        {"data": {"text": ADE}, "annotations": [annotation(1, "ADE"), annotation(2, "No ADE")]},
        {
            "data": {"text": NO_ADE},
            "annotations": [annotation(1, "no"), annotation(2, "ADE", was_cancelled=True)],
        },
    ]
    (tmp_path / "a.json").write_text(json.dumps(tasks))
    assert "--format label-studio" in ade("review", "import", "a.json", "--reviewer", "team")[2]
    ade("review", "import", "a.json", "--reviewer", "team", "--format", "label-studio")
    assert findings(Database()).statuses == {"disputed": 1, "settled": 1}


def test_masking_keeps_offsets_doses_and_dates(ade, tmp_path):
    private = ["a.b@mail.de", "+49 (0)30 123-4567", "@someone", "https://x.org/u?1", "۰۹۱۲۳۴۵۶۷۸۹"]
    assert masked("20 mg on 12.03.2026, 2019-2021") == "20 mg on 12.03.2026, 2019-2021"
    row = {
        "id": private[3],
        "text": f"{', '.join(private)} {ADE}",
        "label": 1,
        "comment": private[0],
    }
    ade("review", "import", write_notes(tmp_path / "in.jsonl", [row]), "--reviewer", "a")
    ade("review", "export", "-o", "out.jsonl", "--mask")
    content = (tmp_path / "out.jsonl").read_text(encoding="utf-8")
    assert not any(words in content for words in private)
    assert [span["text"] for span in json.loads(content)["spans"]] == ["Aspirin", "a rash", "rash"]


def test_add_list_and_delete(ade, tmp_path):
    file = write_csv(tmp_path / "in.csv", [{"text": text} for text in (ADE, NO_ADE, "???")])
    assert (
        "2 new posts. Rows that could not be scored are left out: 1"
        in ade("review", "add", file)[1]
    )
    assert "in.csv" in ade("review", "list")[1]
    assert "Posts deleted: 2" in ade("review", "delete", "--batch", 1, "--yes")[2]
    assert "in.csv" not in ade("review", "list")[1]


def test_retrain_activate_and_go_back(ade, tmp_path, home, bundle_folder, monkeypatch):
    assert "review some more" in ade("retrain")[2]
    ade("review", "import", write_notes(tmp_path / "in.jsonl", make_rows(60, 4)), "--reviewer", "a")
    status, out, _ = ade("retrain")
    assert status == 0 and "retrained-1, a classifier" in out and "German" in out
    assert sorted(path.name for path in (home / "bundles").iterdir()) == [
        "retrained-1",
        "retrained-tagger-1",
    ]
    for name in (bundle_folder, "retrained-1", "retrained-tagger-1"):
        assert ade("models", "activate", name)[0] == 0
    manifest = Classifier.load().bundle.manifest
    learnt = sum(source.posts for source in manifest.training.sources if source.file == "reviews")
    assert learnt == sum(each.post.split == "train" for each in settled_posts(Database())) < 60
    assert (manifest.name, Tagger.load().manifest.name) == ("retrained-1", "retrained-tagger-1")
    assert ade("models")[1].count("| active") == 2
    assert "added-classifier-1" in ade("models", "back")[1]
    assert "shipped" in ade("models", "back")[1]
    assert "none to go back to" in ade("models", "back")[2]
