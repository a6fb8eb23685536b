"""The only routes that are open to a visitor."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from ade_app.web.access import COOKIE, SIGNED_IN_SECONDS
from ade_app.web.review.context import Anyone, App, Asked, Key
from ade_core.errors import UserError
from ade_core.posts import Post
from storage import contents, posts
from storage.database import Database
from storage.tables import Review

router = APIRouter()
CALLS = ("correct", "sign-in", "sign-out")
PICKED, FROM_VISITORS = "Picked on the page", "Visitors' corrections"
MOST_FROM_VISITORS = 5000


class SignIn(Asked):
    name: str
    password: str = ""


class Correction(Asked):
    key: Key
    text: str
    language: str = ""
    label: Literal[0, 1] | None = None  # None only sends the post to the queue


@router.post("/sign-in")
def sign_in(asked: SignIn, service: App, request: Request, response: Response) -> str:
    response.set_cookie(
        COOKIE,
        service.access.sign_in(asked.name, asked.password),
        max_age=SIGNED_IN_SECONDS,
        httponly=True,
        samesite="strict",
        secure=request.url.scheme == "https",
    )
    return ""


@router.post("/sign-out")
def sign_out(response: Response) -> str:
    response.delete_cookie(COOKIE)
    return ""


def _waiting_from_visitors(database: Database) -> int:
    own = (tallies for batch, tallies in contents.batches(database) if batch.name == FROM_VISITORS)
    return sum(tally.waiting for tallies in own for tally in tallies)


@router.post("/correct")
def correct(asked: Correction, service: App, reviewer: Anyone) -> str:
    """A reviewer's correction is a review. A visitor's counts for nothing until one has seen it."""
    database, classifier = service.database, service.classifier()
    name = PICKED if reviewer else FROM_VISITORS
    if not reviewer and _waiting_from_visitors(database) >= MOST_FROM_VISITORS:
        raise UserError("Too many corrections are waiting for a reviewer; try again another day.")
    post = Post(asked.text, asked.language, asked.label)
    [prediction] = classifier.predict([post])
    if prediction.label is None:
        raise UserError(prediction.note)
    # However often visitors say the same of a post, it is kept once.
    key = asked.key if reviewer else f"{posts.digest(post.text).hex()}-{asked.label}"
    review = Review(
        key=f"{reviewer or ''}/{key}",
        post_id=0,
        reviewer=reviewer or "",
        action="review" if reviewer else "suggestion",
        label=asked.label,
        queue="spot",
    )
    arrival = posts.Arrival(post, prediction, [] if asked.label is None else [review])
    posts.add_batch(database, name, [arrival], bundle=classifier.bundle.identity, whole=False)
    if not reviewer:
        return "Sent. It waits for a reviewer."
    return {1: "Saved as an ADE.", 0: "Saved as not an ADE.", None: "It is in the queue."}[
        asked.label
    ]
