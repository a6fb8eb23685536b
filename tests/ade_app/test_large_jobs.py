import json
import shutil
import subprocess
import sys
import time

import psutil
import pytest

from ade_app import labelling
from ade_core import Classifier
from ade_core.tables import ReadOptions, Table, read_table, write_table
from tests.tiny import make_rows, write_csv

pytestmark = pytest.mark.usefixtures("tiny_models")


def test_a_stopped_job_resumes_and_scores_each_text_once(ade, tmp_path, monkeypatch):
    write_csv(tmp_path / "in.csv", make_rows(50) * 2)
    monkeypatch.setattr(labelling, "CHUNK_ROWS", 10)
    ade("label", "in.csv", "-o", "whole.csv")
    real, scored, stops = Classifier.predict, [], [30]

    def predict(self, posts, **options):
        if len(scored) in stops:
            stops.clear()
            raise KeyboardInterrupt
        scored.extend(post.text for post in posts)
        return real(self, posts, **options)

    monkeypatch.setattr(Classifier, "predict", predict)
    assert ade("label", "in.csv", "-o", "out.csv")[0] != 0
    left = b"".join(path.read_bytes() for path in tmp_path.glob(".*/**/*") if path.is_file())
    assert left and b"rash" not in left and not (tmp_path / "out.csv").exists()
    assert ade("label", "in.csv", "-o", "out.csv")[0] == 0
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
    assert len(scored) == len(set(scored)) == 50
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv", "whole.csv"]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on a file's size")
@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_full_disk_leaves_a_message_and_no_output(ade, tmp_path, name):
    import resource

    write_csv(tmp_path / "in.csv", [{"text": "a rash", "n": f"{n}" * 300} for n in range(3000)])
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, before[1]))
    try:
        status, _, err = ade("label", "in.csv", "-o", name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert status == 1 and "free some space" in err and not (tmp_path / name).exists()


def test_on_ray_each_row_comes_out_once_though_a_worker_is_killed(tmp_path, classifier):
    rows = make_rows(300)
    texts = [f"{rows[n % 300]['text']} {n}" for n in range(6000)]
    (tmp_path / "in").mkdir()
    for name in ("a.csv", "b.parquet"):
        own = texts if name == "a.csv" else texts[:10]
        write_table(
            Table("", {"n": list(range(len(own))), "text": own}, own), tmp_path / "in" / name
        )
    job = psutil.Popen(
        [sys.executable, "-m", "ade_app.cli", "label", "in", "-o", "out", "--ray"],
        stderr=subprocess.PIPE,
    )
    killed = False
    while job.poll() is None and not killed:
        time.sleep(0.05)
        # A draft appears once the first chunk is back.
        if any(path.stat().st_size for path in tmp_path.glob(".out.work/drafts/*/a.csv")):
            workers = [
                p for p in job.children(recursive=True) if "_Worker" in " ".join(p.cmdline())
            ]
            workers[0].kill()
            killed = True
    errors = job.communicate()[1]
    assert killed and job.returncode == 0, errors
    out = read_table(tmp_path / "out" / "a.csv", ReadOptions()).columns
    assert out["n"] == list(map(str, range(6000)))
    assert out["ade_label"] == [str(answer.label) for answer in classifier.predict(texts)]
    assert read_table(tmp_path / "out" / "b.parquet", ReadOptions()).columns["n"] == list(range(10))


def test_on_ray_a_workers_refusal_is_a_plain_message(tmp_path, bundle_folder):
    manifest = shutil.copytree(bundle_folder, tmp_path / "bundle") / "manifest.json"
    settings = json.loads(manifest.read_text())
    settings["model"]["window"] = 9999
    manifest.write_text(json.dumps(settings))
    write_csv(tmp_path / "in.csv", make_rows(5))
    arguments = "label", "in.csv", "-o", "out.csv", "--ray", "--model", "bundle"
    job = subprocess.run([sys.executable, "-m", "ade_app.cli", *arguments], capture_output=True)
    assert job.returncode == 1 and b"lower model.window" in job.stderr
    assert b"Traceback" not in job.stderr and not (tmp_path / "out.csv").exists()
