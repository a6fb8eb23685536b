import json

import pytest

from tests.tiny import ADE, NO_ADE, read_csv, write_csv

pytestmark = pytest.mark.usefixtures("tiny_models")


def test_tag_keeps_the_inputs_fields(ade, tmp_path):
    (tmp_path / "in.jsonl").write_text(json.dumps({"n": [1], "text": f"😀 {NO_ADE}"}))
    assert ade("tag", "in.jsonl", "-o", "out.jsonl")[0] == 0
    row = json.loads((tmp_path / "out.jsonl").read_text(encoding="utf-8"))
    [span] = row["spans"]
    assert row["n"] == [1] and 0.5 < span.pop("score") <= 1
    assert span == {"start": 18, "end": 25, "label": "DRUG", "text": "Aspirin"}


def test_label_with_spans(ade, tmp_path):
    ade("label", write_csv(tmp_path / "in.csv", [{"text": ADE}]), "-o", "out.csv", "--spans")
    [row] = read_csv(tmp_path / "out.csv")
    assert row["ade_label"] == "1" and len(json.loads(row["ade_spans"])) == 3


def test_a_folder_of_notes_to_brat_and_the_labs_tsv_and_their_scores(ade, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "a.txt").write_bytes(f"Hello everyone.\r\n{ADE}".encode("utf-16"))
    ade("tag", "notes", "-o", "brat", "--format", "brat")
    ade("tag", "notes", "-o", "all.tsv", "--format", "multicardioner")
    ade("tag", "notes", "-o", "drugs.tsv", "--format", "multicardioner", "--type", "FARMACO")
    assert (tmp_path / "brat" / "a.ann").read_text().startswith("T1\tDRUG 33 40\tAspirin\n")
    assert (tmp_path / "drugs.tsv").read_text().splitlines()[1:] == ["a\tFARMACO\t33\t40\tAspirin"]
    assert "recall 0.5000, F1 0.6667" in ade("evaluate", "all.tsv", "--predictions", "drugs.tsv")[1]
    assert "F1 1.0000" in ade("evaluate", "brat", "--spans")[1]
    assert "F1 1.0000" in ade("evaluate", "drugs.tsv", "--spans", "--texts", "notes")[1]


def test_an_id_cannot_lead_out_of_the_folder(ade, tmp_path):
    write_csv(tmp_path / "in.csv", [{"id": "../a", "text": ADE}])
    assert "no plain file name" in ade("tag", "in.csv", "-o", "brat", "--format", "brat")[2]
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_train_with_a_lexicon(ade, tmp_path, notes_file, tagger_folder, posts_file):
    brief = "learning_rate = 1e-4\nepochs = 1\nmin_steps = 0\n"
    (tmp_path / "r.toml").write_text(f'base = "tagger"\n[lexicon]\n{brief}[target]\n{brief}')
    (tmp_path / "names.csv").write_text("aspirin,DRUG\ndizzy,EFFECT\n")
    options = "--start", tagger_folder, "--lexicon", "names.csv", "--unlabelled", posts_file
    status, out, err = ade("train", notes_file, "-o", "new", "--recipe", "r.toml", *options)
    assert status == 0 and "Strict F1" in out and "Lexicon, epoch 1" in err
