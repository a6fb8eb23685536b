"""The store's tables. A change here needs a migration in storage/migrations/versions."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import JSON, Dialect, Index, LargeBinary, TypeDecorator, UniqueConstraint, text
from sqlmodel import Field, SQLModel

SQLModel.metadata.naming_convention = {
    "ix": "ix_%(column_0_N_label)s",
    "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    "fk": "fk_%(table_name)s_%(column_0_name)s",
    "pk": "pk_%(table_name)s",
}
# The ids of deleted rows are not given out again, so a stale page cannot act on another row.
_FRESH_IDS = {"sqlite_autoincrement": True}
_JSON: Any = JSON(none_as_null=True)


class ExactText(TypeDecorator[str]):
    """Any Python string. SQLite's own text holds neither NUL nor half a surrogate pair safely."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else value.encode(errors="surrogatepass")

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> str | None:
        return None if value is None else value.decode(errors="surrogatepass")


def now() -> str:
    """Times are ISO 8601 text in UTC, which sorts as it reads."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def _belongs_to(table: str, **options: Any) -> Any:
    return Field(foreign_key=f"{table}.id", ondelete="CASCADE", **options)


class Batch(SQLModel, table=True):
    __table_args__ = (UniqueConstraint("name", "digest"), _FRESH_IDS)

    id: int = Field(default=None, primary_key=True)
    name: str = Field(sa_type=ExactText)
    digest: bytes  # of its texts; empty for a batch that grows by single posts
    whole: bool  # a whole file, and so fit for a random audit
    reviewers: int  # how many are to see each post
    blind: bool  # the card hides the model's answer
    at: str = Field(default_factory=now)


class StoredPost(SQLModel, table=True):
    __tablename__ = "post"
    __table_args__ = (
        Index("ix_post_reviewed", "status", sqlite_where=text("status IS NOT NULL")),
        _FRESH_IDS,
    )

    id: int = Field(default=None, primary_key=True)
    digest: bytes = Field(unique=True)
    language: str
    held_out: bool  # never trained on
    draw: float  # its place in the random audit
    prediction_id: int | None = None  # the latest before it was reviewed
    # These two follow from the reviews.
    status: str | None = None
    label: int | None = None
    source_id: str = Field(sa_type=ExactText)
    group: str = Field(sa_type=ExactText)
    text: str = Field(sa_type=ExactText)
    folded: str  # for searching


class StoredPrediction(SQLModel, table=True):
    __tablename__ = "prediction"
    __table_args__ = (UniqueConstraint("post_id", "bundle"),)

    id: int = Field(default=None, primary_key=True)
    post_id: int = _belongs_to("post")
    bundle: str  # its name, and a digest of its weights and calibration
    probability: float
    threshold: float
    label: int
    folds: list[float] = Field(sa_type=_JSON)
    at: str


class Review(SQLModel, table=True):
    """Only ever added; a trigger refuses changes."""

    __table_args__ = (Index("ix_review_reviewer", "reviewer", "action"), _FRESH_IDS)

    id: int = Field(default=None, primary_key=True)
    key: str = Field(unique=True)  # makes a repeated request or import one review
    post_id: int = _belongs_to("post", index=True)
    reviewer: str
    action: str  # review, ruling, skip, suggestion (a visitor's) or undo
    label: int | None = None  # None in a review or ruling: unsure
    undoes: int | None = Field(default=None, index=True)
    language: str | None = None  # None: as it was
    spans: list[list[Any]] | None = Field(default=None, sa_type=_JSON)  # None: not checked
    labelled: list[str] | None = Field(default=None, sa_type=_JSON)  # the types checked; None: all
    errors: list[str] = Field(default_factory=list, sa_type=_JSON)
    comment: str = Field(default="", sa_type=ExactText)
    queue: str = ""
    batch_id: int | None = None
    at: str = Field(default_factory=now)


def _queue_index(column: str, condition: str = "wanted > 0") -> Index:
    where = text(f"{condition} AND {column} IS NOT NULL")
    return Index(f"ix_entry_{column}", "batch_id", "language", column, sqlite_where=where)


class Entry(SQLModel, table=True):
    """A post in a batch, with its rank in each queue: the lowest comes first, None not at all."""

    __table_args__ = (
        *map(_queue_index, ("likely", "uncertain", "folds", "file", "audit")),
        _queue_index("disputed", "1"),
    )

    batch_id: int = _belongs_to("batch", primary_key=True)
    post_id: int = _belongs_to("post", primary_key=True, index=True)
    language: str
    file_label: int | None
    wanted: int  # how many more reviewers are to see it
    likely: float
    uncertain: float | None
    folds: float | None
    file: float | None
    audit: float | None
    disputed: int | None


class Tally(SQLModel, table=True):
    """Counts of entries, kept by triggers."""

    batch_id: int = _belongs_to("batch", primary_key=True)
    language: str = Field(primary_key=True)
    posts: int
    waiting: int
    disputed: int


class Place(SQLModel, table=True):
    """Where a reviewer is. Their card's post is kept from others for a while."""

    reviewer: str = Field(primary_key=True)
    queue: str = "likely"
    batch_id: int | None = None
    language: str | None = None
    post_id: int | None = None
    post_batch_id: int | None = None
    seen: float = 0  # Unix time
