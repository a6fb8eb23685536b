"""What a post's reviews come to, and how far reviewers agree. No I/O."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from storage.tables import Review

SETTLED, DISPUTED, UNSURE = "settled", "disputed", "unsure"
ERROR_KINDS = (
    *("negation", "indication", "no drug", "hypothetical", "hearsay", "figure of speech"),
    *("wrong language", "other"),
)


@dataclass(frozen=True)
class Outcome:
    status: str | None
    label: int | None
    reviewers: int
    needs_ruling: bool
    standing: list[Review]  # the reviews that decide it, oldest first

    @property
    def language(self) -> str | None:
        return next((r.language for r in reversed(self.standing) if r.language), None)

    @property
    def with_spans(self) -> Review | None:
        return next((r for r in reversed(self.standing) if r.spans is not None), None)


def live(history: Sequence[Review]) -> list[Review]:
    undone = {review.undoes for review in history}
    return [review for review in history if review.action != "undo" and review.id not in undone]


def latest_of_each(reviews: Iterable[Review]) -> list[Review]:
    return sorted({review.reviewer: review for review in reviews}.values(), key=lambda r: r.id)


def settle(history: Sequence[Review]) -> Outcome:
    """A reviewer's latest review stands, and a ruling replaces all that came before it."""
    votes = [review for review in live(history) if review.action in ("review", "ruling")]
    since = max((i for i, vote in enumerate(votes) if vote.action == "ruling"), default=0)
    standing = latest_of_each(votes[since:])
    labels = {review.label for review in standing}
    status = None
    if labels:
        status = DISPUTED if labels >= {0, 1} else UNSURE if None in labels else SETTLED
    return Outcome(
        status=status,
        label=labels.pop() if status == SETTLED else None,
        reviewers=len({vote.reviewer for vote in votes}),
        needs_ruling=status in (DISPUTED, UNSURE) and votes[-1].action != "ruling",
        standing=standing,
    )


def krippendorff_alpha(units: Iterable[Sequence[int]]) -> float | None:
    """For labels 0 and 1, given as a list for each post. None where it is not defined."""
    paired = [unit for unit in units if len(unit) > 1]
    values, ones = sum(map(len, paired)), sum(map(sum, paired))
    if not 0 < ones < values:
        return None
    clashes = sum(sum(unit) * (len(unit) - sum(unit)) / (len(unit) - 1) for unit in paired)
    return 1 - (values - 1) * clashes / (ones * (values - ones))
