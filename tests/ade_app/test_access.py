"""What a visitor can and cannot do over HTTP."""

import time

import httpx2
import pytest
from starlette.requests import Request

from ade_app.web import review
from ade_app.web.access import Access
from ade_app.web.review import visitors
from ade_app.web.service import Service
from ade_core import UserError
from storage import posts
from tests.storage.test_store import arrival, labels

SECRET, PASSWORD = "a stored post", "correct horse"
ROUTES = [
    route.path
    for part in (review.cards, review.models, review.posts)
    for route in part.router.routes
]
FIELDS = {
    **{"key": "12345678", "post": 1, "batch": 1, "queue": "likely", "action": "review", "label": 1},
    **{"kind": "classifier", "name": "shipped", "format": ".csv"},
}


@pytest.fixture(autouse=True)
def _one_stored_post(database):
    posts.add_batch(database, "a.csv", [arrival(SECRET)])


def test_every_route_refuses_a_visitor(serving, database, home):
    address = serving(access=Access(reachable=True, password=PASSWORD))
    forged = {"ade_reviewer": Access().sign_in("someone", "")}
    assert len(ROUTES) > 15
    with httpx2.Client(base_url=address, cookies=forged) as client:
        for path in ROUTES:
            for spelling in (
                path,
                f"{path}/",
                f"{path}?/correct",
                f"{path}%3F/correct",
                f"{path}%23/correct",
            ):
                assert client.post(f"review{spelling}", json=FIELDS).status_code in (401, 404)
        assert client.post("review/sign-in", json={"name": "a", "password": PASSWORD}).is_success
        client.cookies.delete("ade_reviewer", domain="")
        assert SECRET in client.post("review/search", json={}).text
        assert (
            client.post(
                "review/search", json={}, headers={"Origin": "http://other.test"}
            ).status_code
            == 403
        )
    assert labels(database) == {} and not (home / "active.json").exists()


def test_no_gradio_endpoint_gives_a_visitor_the_store(serving, database):
    with httpx2.Client(base_url=serving(access=Access(reachable=True)), timeout=30) as client:
        config = client.get("config").json()
        kinds = {component["id"]: component["type"] for component in config["components"]}
        stored = {"path": str(database.path), "meta": {"_type": "gradio.FileData"}}
        for event in config["dependencies"]:
            data = [stored if kinds.get(given) == "file" else None for given in event["inputs"]]
            asked = {"fn_index": event["id"], "data": data, "session_hash": "visitor"}
            if client.post("gradio_api/queue/join", json=asked).is_success:
                reply = client.get("gradio_api/queue/data?session_hash=visitor").text
                assert (
                    "process_completed" in reply
                    and SECRET not in reply
                    and "reviews.db" not in reply
                )
        assert client.get(f"gradio_api/file={database.path}").status_code == 403


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "rebound.test"}, 401),
        ({"X-Forwarded-For": "192.0.2.1"}, 401),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
    ],
)
def test_locally_only_this_machines_own_page_reviews(address, headers, status):
    assert httpx2.post(f"{address}review/search", json={}, headers=headers).status_code == status


def test_a_visitors_corrections_are_limited(serving, monkeypatch):
    monkeypatch.setattr(visitors, "MOST_FROM_VISITORS", 1)
    address = serving(access=Access(reachable=True))

    def send(text):
        return httpx2.post(
            f"{address}review/correct", json={"key": "12345678", "text": text}, timeout=30
        )

    assert send("a" * 3_000_000).status_code == 413
    assert "waits for a reviewer" in send("one").text and "Too many" in send("two").text


@pytest.mark.parametrize(
    ("name", "seconds", "expected"),
    [("Owner", 60, "Owner"), ("Owner", -1, None), ("other", 60, None)],
)
def test_on_a_space_reviewers_are_on_the_list(monkeypatch, name, seconds, expected):
    monkeypatch.setenv("ADE_REVIEWERS", "owner, second")
    signed_in = {"userinfo": {"preferred_username": name}, "expires_at": time.time() + seconds}
    request = Request({"type": "http", "headers": [], "session": {"oauth_info": signed_in}})
    assert Access.from_environment("0.0.0.0", on_space=True).reviewer(request) == expected


def test_guessing_is_slowed_and_no_password_lets_nobody_in():
    access = Access(reachable=True, password=PASSWORD)
    for guess in range(10):
        with pytest.raises(UserError, match="not the password"):
            access.sign_in("a", str(guess))
    with pytest.raises(UserError, match="wait a minute"):
        access.sign_in("a", PASSWORD)
    with pytest.raises(UserError, match="not the password"):
        Access(reachable=True).sign_in("a", "")


def test_a_batch_ends_on_the_model_that_it_began_with(bundle_folder, tagger_folder, ade, tmp_path):
    service = Service(bundle_folder, tagger_folder)
    began_with = service.classifier()
    ade("calibrate", "--model", bundle_folder, "--share", "0.001", "-o", tmp_path / "rare")
    ade("models", "activate", tmp_path / "rare")
    shares = [each.bundle.calibration.settings.share for each in (began_with, service.classifier())]
    assert shares == [None, 0.001]
