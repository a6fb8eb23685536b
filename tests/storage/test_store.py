import itertools
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from sqlmodel import SQLModel

from ade_core import Prediction, UserError
from ade_core.posts import Post
from benchmarks.store import kill_while_writing
from storage import contents, posts, queues
from storage.database import Database
from storage.findings import findings, settled_posts
from storage.settling import krippendorff_alpha
from storage.tables import Review

KEYS = itertools.count()


def arrival(text, probability=0.1, folds=(), language="en", label=None):
    answer = Prediction(
        probability=probability,
        label=int(probability >= 0.5),
        threshold=0.5,
        language=language,
        fold_probabilities=folds,
    )
    return posts.Arrival(Post(text, language, label), answer)


def fill(database, count=5, **options):
    arrivals = [arrival(f"post {n}", 1 - (n + 1) / (count + 1)) for n in range(count)]
    return posts.add_batch(database, "a.csv", arrivals, bundle="b", **options)


def answer(database, desk, label, action="review", **fields):
    fields.setdefault("key", str(next(KEYS)))
    review = Review(
        post_id=desk.card.post.id,
        reviewer=desk.place.reviewer,
        action=action,
        label=label,
        queue=desk.place.queue,
        batch_id=desk.card.batch.id,
        **fields,
    )
    return queues.answer(database, review)


def go_through(
    database, reviewer, queue, judge=lambda text: 0, batch=None, language=None, most=None
):
    desk, seen = queues.choose(database, reviewer, queue, batch, language), []
    while desk.card and len(seen) != most:
        seen.append(desk.card.post.text)
        desk = answer(database, desk, judge(seen[-1]))
    return seen


def labels(database):
    return {each.post.text: each.post.label for each in settled_posts(database)}


def test_the_migrations_make_the_tables_that_the_code_expects(database):
    with database.reading() as session:
        assert (
            compare_metadata(MigrationContext.configure(session.connection()), SQLModel.metadata)
            == []
        )


def test_a_database_of_the_first_format_opens_whole(tmp_path):
    database = Database(Path(shutil.copy(Path(__file__).parent / "format-1.db", tmp_path)))
    first, second = settled_posts(database)
    assert (first.post.text, first.post.label) == ("😀 Aspirin gave me a rash.\r\n", 1)
    assert [(span.text, span.label) for span in first.note.spans] == [("Aspirin", "DRUG")]
    assert (second.post.language, second.reviews[0].errors) == ("de", ["negation"])
    assert findings(database).statuses == {"settled": 2, "disputed": 1}
    assert queues.choose(database, "c", "disputed", None, None).card.prediction.probability == 0.4


def test_a_newer_or_damaged_file_is_refused_and_left_alone(database, tmp_path):
    with closing(sqlite3.connect(database.path)) as plain, plain:
        plain.execute("UPDATE alembic_version SET version_num = '99'")
    with pytest.raises(UserError, match="newer format"):
        Database()
    (tmp_path / "x.db").write_text("no database " * 50)
    with pytest.raises(UserError, match="no review database"):
        Database(tmp_path / "x.db")
    assert (tmp_path / "x.db").read_text() == "no database " * 50


@pytest.fixture(scope="module")
def shared_database(tmp_path_factory):
    return Database(tmp_path_factory.mktemp("store") / "a b?#%.db")


@given(text=st.text(st.characters() | st.sampled_from("\0\r\n\ud83d '%"), min_size=1))
def test_text_comes_back_exactly_and_is_one_post(shared_database, text):
    for _ in range(2):
        added = posts.add_batch(shared_database, text, [arrival(text)] * 2)
    desk = queues.choose(shared_database, "a", "likely", added.batch_id, None)
    assert (added.posts, desk.posts, desk.card.post.text, desk.card.batch.name) == (
        0,
        1,
        text,
        text,
    )


@pytest.mark.parametrize(
    ("queue", "language", "expected"),
    [
        ("likely", None, "sure split near none"),
        ("likely", "de", "near"),
        ("uncertain", None, "near split sure none"),
        ("folds", None, "split"),
        ("file", None, "none split"),
    ],
)
def test_each_queue_has_its_order(database, queue, language, expected):
    posts.add_batch(
        database, "a", [arrival("none", 0.001, label=1), arrival("near", 0.45, language="de")]
    )
    posts.add_batch(
        database,
        "b",
        [arrival("sure", 0.99, (0.9, 1), label=1), arrival("split", 0.7, (0.4, 0.9), label=0)],
    )
    assert go_through(database, "a", queue, language=language) == expected.split()


def test_undo_and_change_add_rows_and_a_repeated_request_does_not(database):
    fill(database)
    first = queues.resume(database, "a")
    for _ in range(2):
        answer(database, first, 1, key="same")
    assert labels(database) == {"post 0": 1}
    for _ in range(2):
        back = queues.go_back(database, "a", "undo")
    assert (back.card.post.text, back.waiting, labels(database)) == ("post 0", 5, {})
    answer(database, back, 1)
    answer(database, back, 0)
    history = queues.open_post(database, "a", first.card.post.id).card.history
    assert [(row.action, row.label) for row in history] == [
        ("review", 1),
        ("undo", None),
        ("review", 1),
        ("review", 0),
    ]
    assert labels(database) == {"post 0": 0}
    with closing(sqlite3.connect(database.path)) as plain, pytest.raises(sqlite3.IntegrityError):
        plain.execute("UPDATE review SET label = 1")


def test_a_skipped_post_goes_to_others_and_can_be_taken_up_again(database):
    fill(database, 2)
    desk = answer(database, queues.resume(database, "a"), None, "skip")
    assert answer(database, desk, None, "skip").card is None
    assert go_through(database, "b", "likely", most=1) == ["post 0"]
    queues.choose(database, "b", "folds", None, None)
    assert go_through(database, "a", "skipped") == ["post 1"]


def test_a_place_is_kept_and_lapses(database, monkeypatch):
    fill(database)
    queues.choose(database, "a", "uncertain", None, "en")
    assert queues.choose(database, "b", "uncertain", None, None).card.post.text != "post 2"
    desk = queues.resume(Database(), "a")
    assert (desk.place.queue, desk.place.language, desk.card.post.text) == (
        "uncertain",
        "en",
        "post 2",
    )
    monkeypatch.setattr(queues, "KEPT_SECONDS", 0)
    assert queues.resume(database, "b").card.post.text == "post 2"


@pytest.mark.parametrize("double", [False, True])
def test_reviewers_at_once_get_each_post_as_often_as_asked(database, double):
    fill(database, 30, double=double)
    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda name: go_through(database, name, "likely"), "abcd"))
    assert sorted(itertools.chain(*seen)) == sorted([f"post {n}" for n in range(30)] * (1 + double))
    assert all(len(set(own)) == len(own) for own in seen)


def test_disputes_stay_out_until_a_ruling_which_leaves_agreement_alone(database):
    fill(database, 4, double=True, blind=True)
    assert queues.resume(database, "a").card.hidden_from("a")
    go_through(database, "a", "likely", lambda text: [1, 1, 0, None][int(text[-1])])
    assert labels(database) == {"post 0": 1, "post 1": 1, "post 2": 0}
    go_through(database, "b", "likely", lambda text: [1, 0, 0, 0][int(text[-1])])
    assert labels(database) == {"post 0": 1, "post 2": 0}
    desk = queues.choose(database, "c", "disputed", None, None)
    assert desk.disputed == 2 and not desk.card.hidden_from("c")
    assert answer(database, answer(database, desk, 0, "ruling"), None, "ruling").card is None
    assert labels(database) == {"post 0": 1, "post 1": 0, "post 2": 0}
    assert findings(database).alpha == pytest.approx(1 - 5 / 9)


def test_alpha_on_krippendorffs_own_example():
    pairs = zip([0, 1, 0, 0, 0, 0, 0, 0, 1, 0], [1, 1, 1, 0, 0, 1, 0, 0, 0, 0], strict=True)
    assert krippendorff_alpha([*pairs, [1]]) == pytest.approx(0.095, abs=5e-4)
    assert krippendorff_alpha([[1, 1]]) is None


def test_the_audit_is_not_biased_by_what_other_queues_took(database, monkeypatch):
    evenly = (n * 0.618034 % 1 for n in itertools.count())
    monkeypatch.setattr(posts.random, "random", evenly.__next__)
    # A fifth are ADEs, of which the model finds half.
    arrivals = [arrival(f"{n}", 0.9 if n % 10 == 0 else 0.1) for n in range(400)]
    posts.add_batch(database, "a", arrivals)
    go_through(database, "a", "likely", lambda text: 1, most=40)
    assert findings(database).audited is None
    go_through(database, "a", "audit", lambda text: int(int(text) % 5 == 0), most=150)
    found = findings(database)
    assert found.audited.pooled.recall.low < 0.5 < found.audited.pooled.recall.high
    assert found.audited.pooled.recall.value == pytest.approx(0.5, abs=0.06)
    assert found.reviewed.pooled.recall.value > 0.65 and found.audit_covers == 400


def test_a_new_model_reorders_the_queue_but_not_the_record(database):
    fill(database, 3)
    go_through(database, "a", "likely", lambda text: 1, most=1)
    ids = posts.waiting_ids(database, "new")
    posts.add_predictions(database, "new", {i: arrival("", i / 10).prediction for i in (1, *ids)})
    assert (len(ids), posts.waiting_ids(database, "new")) == (2, [])
    assert findings(database).reviewed.pooled.tp == 1
    assert go_through(database, "a", "likely") == ["post 2", "post 1"]


def test_search(database):
    texts = ["薬で眠気がひどい", "吃药后头晕", "ÜBELKEIT nach Ｉｂｕ", "100% sure"]
    posts.add_batch(database, "a", list(map(arrival, texts)))
    for words, place in {"眠気": 0, "晕": 1, "ibu übelkeit": 2, "%": 3}.items():
        assert [post.text for post in contents.search(database, words, 9)] == [texts[place]]


def test_deleted_text_is_gone_from_the_files(database, home):
    fill(database, 300)
    secret = posts.add_batch(database, "b", [arrival("Geheimnis " * 900, 1), arrival("post 1")])
    answer(database, queues.resume(database, "a"), 1, comment="Geheimes")
    posts.add_batch(database, "c", [arrival("Verborgen")])

    def on_disk():
        return b"".join(path.read_bytes() for path in home.iterdir()).lower()

    assert b"geheim" in on_disk() and b"verborgen" in on_disk()
    assert contents.delete_batch(database, secret.batch_id) == 1
    contents.delete_post(database, contents.search(database, "verborgen", 1)[0].id)
    assert b"geheim" not in on_disk() and b"verborgen" not in on_disk()
    assert queues.resume(database, "a").posts == 300


def test_a_full_disk_gets_a_message_and_loses_nothing(database):
    fill(database)
    with pytest.raises(UserError, match="disk is full"), database.writing() as session:
        session.connection().exec_driver_sql("PRAGMA max_page_count = 1")
        session.add(Review(key="k", post_id=1, reviewer="a", action="review", comment="x" * 10**5))
    assert queues.resume(Database(), "a").card.history == []


def test_every_confirmed_review_outlives_a_kill(home):
    confirmed, lost = kill_while_writing(Database(), kills=5)
    assert confirmed >= 5 and lost == 0


def test_a_small_faultless_audit_proves_little(database):
    fill(database, 8)
    go_through(database, "a", "audit", lambda text: int(text < "post 4"))
    recall = findings(database).audited.pooled.recall
    assert recall.value == 1 and recall.low < 0.7
