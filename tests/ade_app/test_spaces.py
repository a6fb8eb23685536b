"""Publishing, against a stand-in for the Hub, and a rehearsal of a Space's restart."""

import base64
import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx2
import pytest
import yaml
from huggingface_hub import constants
from itsdangerous import TimestampSigner

from ade_core.bundle import Bundle
from tests.hub import serve_uploads
from tests.tiny import ADE

pytestmark = pytest.mark.usefixtures("home")


@pytest.fixture
def hub(monkeypatch):
    with serve_uploads() as (address, held):
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setenv("HF_TOKEN", "stand-in")
        yield held


def test_a_dry_run_lists_the_package_and_sends_nothing(ade, hub, database):
    status, out, err = ade("deploy", "owner/ade", "--dry-run")
    assert status == 0 and "private Space" in err and hub["repositories"] == {}
    assert {"app.py", "assets/tagger/manifest.json", "storage/migrations/env.py"} <= set(
        out.split()
    )
    assert "reviews.db" not in out


def test_deploy_is_private_with_lasting_storage_and_updates(ade, hub):
    assert ade("deploy", "owner/ade", "--reviewer", "a", "--reviewer", "b")[0] == 0
    space = hub["repositories"]["owner/ade"]
    assert (space["visibility"], space["hardware"]) == ("private", "cpu-basic")
    assert hub["buckets"] == {"owner/ade-reviews": {"visibility": "private"}}
    assert hub["volumes"][0]["mountPath"] == hub["variables"]["ADE_LASTING"]["value"]
    heading = yaml.safe_load(space["files"]["README.md"].split(b"---")[1])
    assert (
        f"gradio[oauth]=={heading['sdk_version']}\n".encode() in space["files"]["requirements.txt"]
    )

    space["files"] |= {"ade_app/old.py": b"", "mine.txt": b""}
    assert ade("deploy", "owner/ade", "--hardware", "zerogpu", "--public")[0] == 0
    assert (space["visibility"], space["hardware"]) == ("public", "zero-a10g")
    assert b"@spaces.GPU" in space["files"]["app.py"]
    assert {"ade_app/old.py", "mine.txt"} & set(space["files"]) == {"mine.txt"}
    assert hub["variables"]["ADE_REVIEWERS"]["value"] == "a,b" and len(hub["volumes"]) == 1
    assert "is public; say --public" in ade("deploy", "owner/ade")[2]


def test_push(ade, hub, tmp_path, bundle_folder, monkeypatch):
    assert (
        "a folder on this computer" in ade("models", "push", "owner/m", "--model", bundle_folder)[2]
    )
    assert ade("models", "push", "owner/m")[0] == 0
    for name, content in hub["repositories"]["owner/m"]["files"].items():
        (tmp_path / name).write_bytes(content)
    assert Bundle.load(tmp_path).card + "\n" == (tmp_path / "README.md").read_text(encoding="utf-8")
    assert hub["repositories"]["owner/m"]["visibility"] == "private"
    monkeypatch.setenv("HF_TOKEN", "wrong")
    assert "hf auth login" in ade("models", "push", "owner/m")[2]


def test_reviews_and_models_outlast_a_restart_with_a_wiped_disk(
    ade, hub, tmp_path, bundle_folder, tagger_folder, monkeypatch
):
    ade("deploy", "owner/ade")
    for name, content in hub["repositories"]["owner/ade"]["files"].items():
        (file := tmp_path / "space" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    (tmp_path / "bucket").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("ADE_HOME", str(tmp_path / "disk"))
    variables = os.environ | {
        **{"SYSTEM": "spaces", "SPACE_ID": "owner/ade", "ADE_REVIEWERS": "owner"},
        **dict.fromkeys(("OAUTH_CLIENT_ID", "OAUTH_CLIENT_SECRET", "OAUTH_SCOPES"), "x"),
        **{"OPENID_PROVIDER_URL": "http://127.0.0.1:1", "ADE_LASTING": str(tmp_path / "bucket")},
        **{"GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_SERVER_PORT": str(port)},
    }
    # The cookie that gradio sets after a sign-in with Hugging Face.
    session = {
        "oauth_info": {"userinfo": {"preferred_username": "owner"}, "expires_at": time.time() + 600}
    }
    signer = TimestampSigner(hashlib.sha256(b"x-v4").hexdigest())
    signed_in = {
        "Cookie": f"session={signer.sign(base64.b64encode(json.dumps(session).encode())).decode()}"
    }

    @contextmanager
    def running():
        command = [sys.executable, "app.py"]
        with subprocess.Popen(
            command,
            cwd=tmp_path / "space",
            env=variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            try:
                assert any("is at" in line for line in process.stdout)
                with httpx2.Client(
                    base_url=f"http://127.0.0.1:{port}/review", timeout=60
                ) as client:
                    yield client
            finally:
                process.terminate()
                assert "rash" not in process.stdout.read()

    for folder in (bundle_folder, tagger_folder):
        ade("models", "activate", folder)
    with running() as client:
        assert client.post("search", json={}).status_code == 401
        asked = {"key": "12345678", "text": ADE, "label": 1}
        assert "Saved" in client.post("correct", json=asked, headers=signed_in).text
    shutil.rmtree(tmp_path / "disk")
    with running() as client:
        assert ADE in client.post("export", json={"format": ".csv"}, headers=signed_in).text
        assert "<strong>added-classifier-1" in client.post("models", headers=signed_in).text
