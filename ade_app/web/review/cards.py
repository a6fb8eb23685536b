"""One card at a time: queues, answers, undo and spans."""

from typing import Literal

from fastapi import APIRouter
from pydantic import Field

from ade_app.web.render import markdown, render
from ade_app.web.review.context import App, Asked, Key, Reviewer, RowId
from ade_app.web.service import Service
from ade_core.errors import UserError
from ade_core.language import MAIN_LANGUAGES, language_code
from ade_core.paths import ASSETS
from ade_core.posts import Post
from ade_core.spans import TYPES, Span
from ade_core.tagging.notes import read_span
from storage import contents, queues
from storage.settling import ERROR_KINDS, settle
from storage.tables import Review, StoredPost

router = APIRouter()
_Spans = list[tuple[int, int, str]]


class Choice(Asked):
    queue: str
    batch: RowId | None = None
    language: str | None = Field(default=None, pattern=r"^([a-z]{2}|unknown)$")


class Step(Asked):
    key: Key


class OnPost(Asked):
    post: RowId


class Marks(OnPost):
    spans: _Spans | None = None


class Answer(Step, Marks):
    action: Literal["review", "ruling", "skip"]
    label: Literal[0, 1] | None = None
    queue: str
    batch: RowId
    language: str | None = None
    errors: list[str] = Field(default_factory=list)
    comment: str = ""


def _card(desk: queues.Desk, reviewer: str, said: str = "") -> str:
    card, spans = desk.card, None
    hidden = bool(card and card.hidden_from(reviewer))
    if card and not hidden and (marker := settle(card.history).with_spans):
        spans = sorted(Span.of(card.post.text, *span) for span in marker.spans or ())
    languages = sorted({*MAIN_LANGUAGES, *([card.post.language] if card else [])})
    return render(
        "review/card",
        **{"desk": desk, "card": card, "hidden": hidden, "spans": spans, "said": said},
        **{"languages": languages, "error_kinds": ERROR_KINDS, "types": TYPES},
    )


def _queue(service: Service, desk: queues.Desk, reviewer: str) -> str:
    batches = contents.batches(service.database)
    return render(
        "review/queue",
        place=desk.place,
        queues=queues.QUEUES,
        batches=[batch for batch, _ in batches],
        languages=sorted({tally.language for _, tallies in batches for tally in tallies}),
        card=_card(desk, reviewer),
        access=service.access,
    )


@router.post("/queue")
def resume(service: App, reviewer: Reviewer) -> str:
    return _queue(service, queues.resume(service.database, reviewer), reviewer)


@router.post("/open")
def open_post(asked: OnPost, service: App, reviewer: Reviewer) -> str:
    return _queue(service, queues.open_post(service.database, reviewer, asked.post), reviewer)


@router.post("/choose")
def choose(asked: Choice, service: App, reviewer: Reviewer) -> str:
    desk = queues.choose(service.database, reviewer, asked.queue, asked.batch, asked.language)
    return _card(desk, reviewer)


def _post(service: Service, post_id: int) -> StoredPost:
    if not (found := contents.stored_posts(service.database, [post_id])):
        raise UserError("That post has been deleted; choose the queue again.")
    return found[0]


def _checked(post: StoredPost, spans: _Spans) -> list[Span]:
    return sorted({read_span(post.text, span, "The card") for span in spans})


@router.post("/answer")
def answer(asked: Answer, service: App, reviewer: Reviewer) -> str:
    post = _post(service, asked.post)
    if asked.queue not in queues.QUEUES or not set(asked.errors) <= set(ERROR_KINDS):
        raise UserError("The card is out of date; reload the page.")
    review = Review(
        key=f"{reviewer}/{asked.key}",
        post_id=post.id,
        reviewer=reviewer,
        action=asked.action,
        queue=asked.queue,
        batch_id=asked.batch,
        comment=asked.comment,
    )
    if asked.action != "skip":
        review.label, review.errors = asked.label, asked.errors
        if (language := language_code(asked.language or "")) != post.language:
            review.language = language
        if asked.spans is not None:
            review.spans = [[s.start, s.end, s.label] for s in _checked(post, asked.spans)]
    words = {1: "ADE", 0: "not an ADE", None: "unsure"}[asked.label]
    said = "Skipped." if asked.action == "skip" else f"Saved: {words}."
    return _card(queues.answer(service.database, review), reviewer, said)


@router.post("/undo")
def undo(asked: Step, service: App, reviewer: Reviewer) -> str:
    desk = queues.go_back(service.database, reviewer, f"{reviewer}/{asked.key}")
    return _card(desk, reviewer, "Undone. This is the post again.")


@router.post("/marks")
def marks(asked: Marks, service: App) -> str:
    """The post with these spans, or with the tagger's."""
    post = _post(service, asked.post)
    if asked.spans is None:
        spans = list(service.taggers.model().tag([Post(post.text, post.language)])[0].spans)
    else:
        spans = _checked(post, asked.spans)
    return render("review/marks", post=post, spans=spans, types=TYPES)


@router.post("/guideline")
def guideline() -> str:
    return markdown((ASSETS / "guideline.md").read_text(encoding="utf-8"))
