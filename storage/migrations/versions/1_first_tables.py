"""The first tables. Rebuilding a table drops its triggers, so a later step must add them again."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

_COUNT = """
    INSERT INTO tally VALUES (NEW.batch_id, NEW.language, 1, NEW.wanted > 0, NEW.disputed NOTNULL)
    ON CONFLICT (batch_id, language) DO UPDATE
    SET posts = posts + 1, waiting = waiting + excluded.waiting,
        disputed = disputed + excluded.disputed;"""
_UNCOUNT = """
    UPDATE tally
    SET posts = posts - 1, waiting = waiting - (OLD.wanted > 0),
        disputed = disputed - (OLD.disputed NOTNULL)
    WHERE batch_id = OLD.batch_id AND language = OLD.language;"""
_TRIGGERS = {
    "entry_added AFTER INSERT ON entry": _COUNT,
    "entry_changed AFTER UPDATE OF wanted, disputed ON entry": _UNCOUNT + _COUNT,
    "entry_deleted AFTER DELETE ON entry": _UNCOUNT,
    "review_kept BEFORE UPDATE ON review": "SELECT RAISE(ABORT, 'reviews are only ever added');",
}


def upgrade() -> None:
    op.create_table(
        "batch",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.LargeBinary(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("whole", sa.Boolean(), nullable=False),
        sa.Column("reviewers", sa.Integer(), nullable=False),
        sa.Column("blind", sa.Boolean(), nullable=False),
        sa.Column("at", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_batch")),
        sa.UniqueConstraint("name", "digest", name=op.f("uq_batch_name_digest")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "place",
        sa.Column("reviewer", sa.String(), nullable=False),
        sa.Column("queue", sa.String(), nullable=False),
        sa.Column("batch_id", sa.Integer(), nullable=True),
        sa.Column("language", sa.String(), nullable=True),
        sa.Column("post_id", sa.Integer(), nullable=True),
        sa.Column("post_batch_id", sa.Integer(), nullable=True),
        sa.Column("seen", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("reviewer", name=op.f("pk_place")),
    )
    op.create_table(
        "post",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("language", sa.String(), nullable=False),
        sa.Column("held_out", sa.Boolean(), nullable=False),
        sa.Column("draw", sa.Float(), nullable=False),
        sa.Column("prediction_id", sa.Integer(), nullable=True),
        sa.Column("status", sa.String(), nullable=True),
        sa.Column("label", sa.Integer(), nullable=True),
        sa.Column("source_id", sa.LargeBinary(), nullable=False),
        sa.Column("group", sa.LargeBinary(), nullable=False),
        sa.Column("text", sa.LargeBinary(), nullable=False),
        sa.Column("folded", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_post")),
        sa.UniqueConstraint("digest", name=op.f("uq_post_digest")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_post_reviewed",
        "post",
        ["status"],
        unique=False,
        sqlite_where=sa.text("status IS NOT NULL"),
    )
    op.create_table(
        "entry",
        sa.Column("batch_id", sa.Integer(), nullable=False),
        sa.Column("post_id", sa.Integer(), nullable=False),
        sa.Column("language", sa.String(), nullable=False),
        sa.Column("file_label", sa.Integer(), nullable=True),
        sa.Column("wanted", sa.Integer(), nullable=False),
        sa.Column("likely", sa.Float(), nullable=False),
        sa.Column("uncertain", sa.Float(), nullable=True),
        sa.Column("folds", sa.Float(), nullable=True),
        sa.Column("file", sa.Float(), nullable=True),
        sa.Column("audit", sa.Float(), nullable=True),
        sa.Column("disputed", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(
            ["batch_id"], ["batch.id"], name=op.f("fk_entry_batch_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["post_id"], ["post.id"], name=op.f("fk_entry_post_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("batch_id", "post_id", name=op.f("pk_entry")),
    )
    op.create_index(
        "ix_entry_audit",
        "entry",
        ["batch_id", "language", "audit"],
        unique=False,
        sqlite_where=sa.text("wanted > 0 AND audit IS NOT NULL"),
    )
    op.create_index(
        "ix_entry_disputed",
        "entry",
        ["batch_id", "language", "disputed"],
        unique=False,
        sqlite_where=sa.text("1 AND disputed IS NOT NULL"),
    )
    op.create_index(
        "ix_entry_file",
        "entry",
        ["batch_id", "language", "file"],
        unique=False,
        sqlite_where=sa.text("wanted > 0 AND file IS NOT NULL"),
    )
    op.create_index(
        "ix_entry_folds",
        "entry",
        ["batch_id", "language", "folds"],
        unique=False,
        sqlite_where=sa.text("wanted > 0 AND folds IS NOT NULL"),
    )
    op.create_index(
        "ix_entry_likely",
        "entry",
        ["batch_id", "language", "likely"],
        unique=False,
        sqlite_where=sa.text("wanted > 0 AND likely IS NOT NULL"),
    )
    op.create_index(op.f("ix_entry_post_id"), "entry", ["post_id"], unique=False)
    op.create_index(
        "ix_entry_uncertain",
        "entry",
        ["batch_id", "language", "uncertain"],
        unique=False,
        sqlite_where=sa.text("wanted > 0 AND uncertain IS NOT NULL"),
    )
    op.create_table(
        "prediction",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("post_id", sa.Integer(), nullable=False),
        sa.Column("bundle", sa.String(), nullable=False),
        sa.Column("probability", sa.Float(), nullable=False),
        sa.Column("threshold", sa.Float(), nullable=False),
        sa.Column("label", sa.Integer(), nullable=False),
        sa.Column("folds", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("at", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["post_id"], ["post.id"], name=op.f("fk_prediction_post_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_prediction")),
        sa.UniqueConstraint("post_id", "bundle", name=op.f("uq_prediction_post_id_bundle")),
    )
    op.create_table(
        "review",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("post_id", sa.Integer(), nullable=False),
        sa.Column("reviewer", sa.String(), nullable=False),
        sa.Column("action", sa.String(), nullable=False),
        sa.Column("label", sa.Integer(), nullable=True),
        sa.Column("undoes", sa.Integer(), nullable=True),
        sa.Column("language", sa.String(), nullable=True),
        sa.Column("spans", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("labelled", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("errors", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("comment", sa.LargeBinary(), nullable=False),
        sa.Column("queue", sa.String(), nullable=False),
        sa.Column("batch_id", sa.Integer(), nullable=True),
        sa.Column("at", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["post_id"], ["post.id"], name=op.f("fk_review_post_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_review")),
        sa.UniqueConstraint("key", name=op.f("uq_review_key")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_review_post_id"), "review", ["post_id"], unique=False)
    op.create_index("ix_review_reviewer", "review", ["reviewer", "action"], unique=False)
    op.create_index(op.f("ix_review_undoes"), "review", ["undoes"], unique=False)
    op.create_table(
        "tally",
        sa.Column("batch_id", sa.Integer(), nullable=False),
        sa.Column("language", sa.String(), nullable=False),
        sa.Column("posts", sa.Integer(), nullable=False),
        sa.Column("waiting", sa.Integer(), nullable=False),
        sa.Column("disputed", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["batch_id"], ["batch.id"], name=op.f("fk_tally_batch_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("batch_id", "language", name=op.f("pk_tally")),
    )
    for event, body in _TRIGGERS.items():
        op.execute(f"CREATE TRIGGER {event} BEGIN {body} END")
