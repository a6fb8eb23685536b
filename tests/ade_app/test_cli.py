import json
import shlex
import subprocess
import sys
import zipfile

import pytest

from ade_core.bundle import Bundle
from tests.test_project import documented
from tests.tiny import ADE, NO_ADE, make_rows, read_csv, write_csv

ROWS = [
    {"ID": "007", "Text": ADE, "language": "", "seen": "NA"},
    {"ID": "008", "Text": "", "language": "", "seen": "x"},
    {"ID": "009", "Text": NO_ADE, "language": "de_cadec", "seen": ""},
]


pytestmark = pytest.mark.usefixtures("tiny_models")


def test_help_does_not_import_the_heavy_libraries():
    code = "import sys, ade_app.cli; print({'torch', 'gradio', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_classify(ade):
    status, out, _ = ade("classify", ADE, NO_ADE, " ")
    assert status == 0
    assert [line.split("\t")[0] for line in out.splitlines()] == ["ADE", "No ADE", "Not scored"]
    answer = json.loads(ade("classify", ADE, "--json", "--language", "German")[1])
    assert (answer["label"], answer["language"]) == (1, "de")


def test_label_keeps_every_row_and_column_and_can_be_repeated(ade, tmp_path):
    assert ade("label", write_csv(tmp_path / "in.csv", ROWS), "-o", "out.xlsx")[:2] == (0, "")
    assert ade("label", "out.xlsx", "-o", "out.csv")[0] == 0
    rows = read_csv(tmp_path / "out.csv")
    assert list(rows[0]) == [*ROWS[0], "ade_probability", "ade_label", "ade_language", "ade_note"]
    assert [{key: row[key] for key in ROWS[0]} for row in rows] == ROWS
    assert [(row["ade_label"], row["ade_language"], row["ade_note"]) for row in rows] == [
        *(("1", "en", ""), ("", "unknown", "The text is empty."), ("0", "de", ""))
    ]


def test_submission(ade, tmp_path):
    ade("label", write_csv(tmp_path / "in.csv", ROWS), "-o", "run.zip", "--submission")
    with zipfile.ZipFile("run.zip") as archive:
        assert archive.read("run.csv") == b"id,predicted_label\n007,1\n008,0\n009,0\n"


def test_evaluate_takes_the_test_rows(ade, tmp_path):
    rows = [
        {"text": text, "label": label, "language": "en", "split": split}
        for split in ("train", "test")
        for text, label in ((ADE, 1), (ADE, 0), (NO_ADE, 0), (NO_ADE, 0))
    ]
    _, out, _ = ade("evaluate", write_csv(tmp_path / "in.csv", rows), "-o", "figures.json")
    figures = json.loads((tmp_path / "figures.json").read_text())["languages"]["en"]
    assert [figures[cell] for cell in ("tn", "fp", "fn", "tp")] == [2, 1, 0, 1]
    assert "Macro-F1 0.667" in out and "each fold" in out and "tuned" not in out


def test_calibrate_on_a_file_then_evaluate_on_it_is_called_tuned(ade, tmp_path, bundle_folder):
    own = write_csv(tmp_path / "own.csv", make_rows(80, seed=3))
    assert ade("calibrate", own, "-o", "mine", "--recall", "0.9", "--share", "0.1")[0] == 0
    bundle = Bundle.load("mine")
    assert (len(bundle.dev_scores), bundle.calibration.settings.share) == (80, 0.1)
    assert bundle.weights == Bundle.load(bundle_folder).weights
    out = ade("evaluate", own, "--model", "mine")[1]
    assert "tuned on these posts" in out and "Cross-fitted" in out


def test_train_then_classify(ade, tmp_path, encoder, posts_file):
    (tmp_path / "r.toml").write_text('base = "default"\nfolds = 2\n[stage1]\nlearning_rate = 4e-3')
    (tmp_path / "about.md").write_text("Invented posts, free to use.")
    options = "--recipe", "r.toml", "--backbone", encoder, "--about", "about.md"
    status, out, err = ade("train", posts_file, "-o", "new", *options)
    assert status == 0 and "Macro-F1" in out and "split off" in err
    assert "Invented posts" in (tmp_path / "new" / "README.md").read_text(encoding="utf-8")
    assert ade("classify", ADE, "--model", "new")[1].startswith("ADE")


@pytest.mark.parametrize(
    ("content", "command", "message"),
    [
        ("id,body\n1,a", "label in.csv -o out.csv", "--text-column"),
        ("text\na", "label in.csv -o in.csv", "also the input"),
        ("text\na", "label in.csv -o nowhere/out.csv", "does not exist"),
        ("text\na", "label in.csv -o out.pdf", "unknown format"),
        ("text\na", "label other.csv -o out.csv", "no file"),
        ("text\na", "label in.csv -o out.csv --model .", "damaged manifest.json"),
        ("text\na", "label in.csv -o out.csv --model typo", "no bundle folder"),
        ("text\na", "label in.csv -o out.csv --language Elvish", "no known language"),
        ("text\na", "label in.csv -o out.csv --device tpu", "no device"),
        ("text\na", "label in.csv -o out.csv --recall 95", "recall"),
        ("text\na", "label in.csv -o out.zip --submission", "no 'id'"),
        ("text,label\na,1\nb,maybe", "train in.csv -o out", "Row 3"),
        ("text,label\na,1\nb,1", "train in.csv -o out", "one class"),
        ("text,label\na,1\nb,1", "calibrate in.csv -o out", "one class"),
        ("text,label\na,1\nb,0", "train in.csv -o in.csv", "exists already"),
        ("text,label\na,", "evaluate in.csv", "No row has a label"),
    ],
)
def test_bad_input_gets_one_sentence_and_leaves_nothing(ade, tmp_path, content, command, message):
    (tmp_path / "in.csv").write_text(content)
    status, out, err = ade(*command.split())
    assert (status, out) == (1, "")
    assert message in err.splitlines()[-1] and err.splitlines()[-1].startswith("Error: ")
    assert [path.read_text() for path in tmp_path.iterdir()] == [content]


@pytest.mark.parametrize("page", ["labelling.md", "reviewing.md", "tagging.md"])
def test_the_documented_commands(ade, tmp_path, page):
    write_csv(tmp_path / "posts.csv", make_rows(20))
    write_csv(tmp_path / "checked.csv", make_rows(40, seed=1))
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "a.txt").write_text(ADE)
    for line in documented(page, "sh")[0].splitlines():
        status, _, err = ade(*shlex.split(line)[1:])
        assert status == 0, err
