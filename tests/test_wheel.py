"""The built wheel, installed outside the checkout, on the shipped models."""

import json
import os
import subprocess
import sys
import sysconfig
import venv

import httpx2
import pytest

from tests.test_project import ROOT
from tests.tiny import read_csv

POSTS = ["Since I started metformin I have had terrible stomach cramps.", "I bought aspirin today."]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A new environment. It borrows the dependencies, but not the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    pip = [sys.executable, "-m", "pip", "-q"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", folder, ROOT], check=True)
    venv.create(folder / "env", symlinks=True)
    python = folder / "env" / "bin" / "python"
    subprocess.run(
        [*pip, "--python", python, "install", "--no-deps", *folder.glob("*.whl")], check=True
    )
    [packages] = folder.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = subprocess.check_output(
        [python, "-c", "import ade_core; print(ade_core.__file__)"], cwd=folder, text=True
    )
    assert where.startswith(str(packages))
    return python.with_name("ade")


def test_label_and_app_with_the_shipped_models(installed, home, tmp_path):
    (tmp_path / "in.csv").write_text("\n".join(["text", *POSTS]))
    subprocess.run(
        [installed, "label", "in.csv", "-o", "out.csv", "--spans"], cwd=tmp_path, check=True
    )
    rows = read_csv(tmp_path / "out.csv")
    assert [row["ade_label"] for row in rows] == ["1", "0"]
    spans = json.loads(rows[0]["ade_spans"])
    assert spans[0]["text"] == "metformin" and [span["label"] for span in spans] == [
        "DRUG",
        "EFFECT",
    ]

    # With the backbone on disk, the Hub is not needed.
    offline = os.environ | {"HF_ENDPOINT": "http://127.0.0.1:1"}
    with subprocess.Popen(
        [installed, "app"], cwd=tmp_path, env=offline, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            with httpx2.Client(base_url=server.stdout.readline().split()[4], timeout=120) as client:
                reply = client.post("gradio_api/api/classify", json={"data": [POSTS, None]}).json()
                assert [answer["label"] for answer in reply["data"][0]] == [1, 0]
                assert "No posts are stored yet" in client.post("review/queue").text
        finally:
            server.terminate()
            server.communicate()
    # It is stopped while it still loads the tagger, which must not abort it.
    assert server.returncode == 0
