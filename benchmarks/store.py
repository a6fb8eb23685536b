"""The review store under load: `python -m benchmarks.store [writes] [keys]`."""

import itertools
import multiprocessing
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from ade_core.posts import Post
from ade_core.prediction import Prediction
from ade_core.tables import Table, write_table
from storage import posts, queues
from storage.database import Database
from storage.tables import Review
from trainer.corpus import own_posts

_PRESS = """async (key) => {
    const card = document.querySelector('#card-post');
    const start = performance.now();
    document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}));
    await new Promise((go) => new MutationObserver(go).observe(card.parentNode, {childList: true}));
    await new Promise(requestAnimationFrame);
    return performance.now() - start;
}"""


def numbered(count: int, start: int = 0) -> list[Post]:
    """The project's posts, each made distinct by a number."""
    pairs = zip(range(start, start + count), itertools.cycle(own_posts()))
    return [
        Post(f"{post.text[:300]} {number}", post.language, post.label) for number, post in pairs
    ]


def fill(database: Database, given: Sequence[Post]) -> None:
    rng = random.Random(0)

    def arrival(post: Post) -> posts.Arrival:
        p = rng.random() ** 6
        guess = Prediction(probability=p, label=int(p > 0.5), threshold=0.5, language=post.language)
        return posts.Arrival(post, guess)

    posts.add_batch(database, "posts.csv", list(map(arrival, given)), bundle="random scores")


def _review_one(database: Database, desk: queues.Desk) -> tuple[str, queues.Desk]:
    assert desk.card is not None
    review = Review(
        key=uuid.uuid4().hex,
        post_id=desk.card.post.id,
        reviewer=desk.place.reviewer,
        action="review",
        label=1,
        queue=desk.place.queue,
    )
    return review.key, queues.answer(database, review)


def _lost(database: Database, keys: Sequence[str]) -> int:
    with closing(sqlite3.connect(database.path)) as plain:
        assert plain.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return len(set(keys) - {key for (key,) in plain.execute("SELECT key FROM review")})


def _write_until_killed(path: Path, confirmations: Connection) -> None:
    database = Database(path)
    desk = queues.resume(database, "reviewer")
    while True:
        key, desk = _review_one(database, desk)
        confirmations.send(key)


def kill_while_writing(database: Database, kills: int) -> tuple[int, int]:
    """How many reviews were confirmed, and how many of those are lost."""
    fill(database, numbered(100 * kills))
    database.close()
    context, keys = multiprocessing.get_context("forkserver"), []
    context.set_forkserver_preload(["benchmarks.store"])
    for _ in range(kills):
        ours, theirs = context.Pipe(duplex=False)
        writer = context.Process(target=_write_until_killed, args=(database.path, theirs))
        writer.start()
        keys.append(ours.recv())
        time.sleep(random.uniform(0, 0.05))
        writer.kill()
        writer.join()
        while ours.poll():
            keys.append(ours.recv())
    return len(keys), _lost(database, keys)


def review_during_import(database: Database, folder: Path) -> str:
    rows = numbered(100_000, start=10**7)
    columns = {name: [getattr(p, name) for p in rows] for name in ("text", "language", "label")}
    write_table(Table("", columns, range(len(rows))), file := folder / "reviews.csv")
    command = [sys.executable, "-m", "ade_app.cli", "review", "import", file, "--reviewer", "file"]
    started, importer = time.monotonic(), subprocess.Popen(list(map(str, command)))

    def work(name: str) -> list[tuple[str, float]]:
        desk, done = queues.resume(database, name), []
        while importer.poll() is None:
            before = time.monotonic()
            key, desk = _review_one(database, desk)
            done.append((key, time.monotonic() - before))
            time.sleep(0.5)
        return done

    with ThreadPoolExecutor(8) as pool:
        keys, waits = zip(*itertools.chain(*pool.map(work, "abcdefgh")), strict=True)
    return (
        f"Import: status {importer.returncode} in {time.monotonic() - started:.0f} s, beside "
        f"{len(keys)} reviews by eight reviewers; {_lost(database, keys)} lost; 95th percentile "
        f"wait {np.percentile(waits, 95):.2f} s, longest {max(waits):.2f} s."
    )


def time_key_presses(database: Database) -> None:
    from playwright.sync_api import sync_playwright

    from ade_app.web import launch
    from ade_app.web.service import Service

    service = Service()
    blocks, address = launch(service)
    service.classifier(), service.taggers.model()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(address)
        page.get_by_role("tab", name="Review").click()
        for tenth in range(10):
            fill(database, numbered(100_000, start=tenth * 100_000))
            if tenth in (0, 9):
                waits = []
                for queue in ("likely", "uncertain", "audit"):
                    page.locator("[name=queue]").select_option(queue)
                    page.wait_for_selector(f"#card-post[data-queue={queue}]")
                    for press in range(60):
                        # Some presses come while the tagger is busy with the card.
                        page.wait_for_timeout(200 * (press % 3 == 0))
                        waits.append(page.evaluate(_PRESS, "a"))
                median, high = np.percentile(waits, [50, 95])
                print(f"{(tenth + 1) * 100_000:,} posts: median {median:.0f} ms, p95 {high:.0f} ms")
    blocks.close()


def main(*parts: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if "writes" in parts or not parts:
            os.environ["ADE_HOME"] = str(Path(folder, "first"))
            confirmed, lost = kill_while_writing(database := Database(), kills=100)
            print(f"100 kills: {confirmed} reviews confirmed, {lost} lost.")
            print(review_during_import(database, Path(folder)), flush=True)
        if "keys" in parts or not parts:
            os.environ["ADE_HOME"] = str(Path(folder, "second"))
            time_key_presses(Database())


if __name__ == "__main__":
    main(*sys.argv[1:])
