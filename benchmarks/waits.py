"""All that a user waits for beside the network: `python -m benchmarks.waits [PART...]`.

The parts are times, million, crowd and start. Only start is for the shipped bundles: for the
others, point ADE_MODEL and ADE_TAGGER at tiny ones, which `python -m tests.tiny FOLDER` makes.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2
import psutil
from playwright.sync_api import sync_playwright

from ade_core import Classifier
from ade_core.posts import Post
from ade_core.tables import Table, write_table
from benchmarks.store import numbered
from benchmarks.timing import seconds

ADE = [sys.executable, "-m", "ade_app.cli"]
CROWD, CROWD_SECONDS = 20, 600


def save(posts: list[Post], path: Path) -> Path:
    columns = {name: [getattr(post, name) for post in posts] for name in ("text", "label")}
    write_table(Table("", columns, range(len(posts))), path)
    return path


def run(*arguments: object) -> str:
    started, peak = time.perf_counter(), 0
    job = psutil.Popen(
        [*ADE, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while job.poll() is None:
        peak = max(peak, job.memory_info().rss)
        time.sleep(0.02)
    assert job.returncode == 0
    return f"{time.perf_counter() - started:.1f} s, {peak / 1e6:.0f} MB"


@contextmanager
def serving() -> Iterator[tuple[Any, str]]:
    with psutil.Popen([*ADE, "app"], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, server.stdout.readline().split()[4]
        finally:
            server.terminate()


def over_http(address: str, texts: list[str]) -> None:
    for first in range(0, len(texts), 1000):
        asked = {"data": [texts[first : first + 1000], None]}
        httpx2.post(f"{address}gradio_api/api/classify", json=asked, timeout=600).raise_for_status()


def on_the_page(page: Any, file: Path) -> None:
    page.get_by_role("tab", name="Batch").click()
    page.locator("#upload input[type=file]").set_input_files(file)
    page.get_by_text("with posts in").wait_for()
    page.get_by_role("button", name="Label the file").click()
    page.locator("#batch-posts .post").first.wait_for()


def times(folder: Path) -> None:
    print(f"ade --help: {run('--help')}")
    classifier = Classifier.load(os.environ.get("ADE_MODEL"))
    with serving() as (_, address), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(600_000)
        over_http(address, ["Ready?"])
        for count in (1, 1000, 100_000):
            file = save(posts := numbered(count), folder / "posts.csv")
            texts = [post.text for post in posts]
            page.goto(address)
            print(f"{count} rows: Python {seconds(classifier.predict, texts):.2f} s", end=", ")
            print(f"HTTP {seconds(over_http, address, texts):.2f} s", end=", ")
            print(f"page {seconds(on_the_page, page, file):.1f} s", end=", ")
            ready = page.get_by_role("button", name="Download with every column").click
            print(f"then its download {seconds(ready):.1f} s", end=", ")
            print(f"ade label {run('label', file, '-o', folder / 'out.csv')}", flush=True)


def _first_answers(home: str) -> None:
    """The command and the app each get a home, so that neither fills the other's cache."""
    os.environ["ADE_HOME"] = f"{home}/command"
    print(f"  ade classify, from its start: {run('classify', 'Aspirin gave me a rash.')}")
    os.environ["ADE_HOME"] = f"{home}/app"
    texts, started = [post.text for post in numbered(200)], time.perf_counter()
    with serving() as (server, address):
        over_http(address, texts[:1])
        print(f"  ade app, from its start to an answer: {time.perf_counter() - started:.1f} s")
        over_http(address, texts)
        asked = {"data": [texts, None]}
        httpx2.post(f"{address}gradio_api/api/tag", json=asked, timeout=600).raise_for_status()
        print(f"  After 200 posts through both models: {server.memory_info().rss / 1e6:.0f} MB")


def start(home: str) -> None:
    for title in ("With an empty cache", "Again", "And again"):
        print(title)
        _first_answers(home)


def _ask(client: httpx2.Client, session: str, event: int, data: list[object]) -> str:
    asked = {"fn_index": event, "data": data, "session_hash": session}
    client.post("gradio_api/queue/join", json=asked).raise_for_status()
    reply = client.get(f"gradio_api/queue/data?session_hash={session}").text
    assert '"success":true' in reply.replace(" ", "")
    return reply


def _user(address: str, number: int, until: float) -> int:
    """Each of a user's posts carries their number, which no other user may be shown."""
    rng, session, steps, posts = random.Random(number), uuid.uuid4().hex, 0, numbered(200)
    with httpx2.Client(base_url=address, timeout=120) as client:
        events = {e["api_name"]: e["id"] for e in client.get("config").json()["dependencies"]}
        client.post("review/sign-in", json={"name": f"user {number}"}).raise_for_status()
        while time.monotonic() < until:
            texts = [f"user{number}x {post.text}" for post in rng.sample(posts, 20)]
            if (step := rng.random()) < 0.5:
                reply = _ask(
                    client, session, events["answer"], [texts[0], "One post", "auto", None]
                )
            elif step < 0.6:
                content = "text\n" + "\n".join(" ".join(t.replace('"', "").split()) for t in texts)
                [path] = client.post(
                    "gradio_api/upload", files={"files": ("a.csv", content)}
                ).json()
                file = {"path": path, "meta": {"_type": "gradio.FileData"}}
                _ask(client, session, events["begin"], [])
                _ask(
                    client,
                    session,
                    events["label"],
                    [file, "text", "", "", "auto", None, None, None],
                )
                view = [None, "All posts", "all", "As in the file", ""]
                reply = _ask(client, session, events["_show"], list(view))
            else:
                asked = {"key": uuid.uuid4().hex, "text": texts[0], "label": steps % 2}
                assert "Saved" in client.post("review/correct", json=asked).text
                client.post("review/queue").raise_for_status()
                reply = texts[0]
            assert {n for n in range(CROWD) if f"user{n}x" in reply} == {number}
            steps += 1
            time.sleep(rng.uniform(1, 7))
    return steps


def crowd() -> None:
    with serving() as (server, address), ThreadPoolExecutor(CROWD) as pool:
        until, memory = time.monotonic() + CROWD_SECONDS, []
        users = [pool.submit(_user, address, number, until) for number in range(CROWD)]
        for _ in range(10):
            time.sleep(CROWD_SECONDS / 10)
            memory.append(round(server.memory_info().rss / 1e6))
            for user in users:
                assert not user.done() or user.result()
        print(f"{sum(user.result() for user in users)} steps, no error. Memory in MB: {memory}")


def main(*parts: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ADE_HOME"] = folder
        if "start" in parts:
            start(folder)
        if "times" in parts or not parts:
            times(Path(folder))
        if "million" in parts or not parts:
            file = save(numbered(1_000_000), Path(folder, "posts.csv"))
            print(f"A million rows: ade label {run('label', file, '-o', Path(folder, 'out.csv'))}")
        if "crowd" in parts or not parts:
            crowd()


if __name__ == "__main__":
    main(*sys.argv[1:])
