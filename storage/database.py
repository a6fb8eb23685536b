"""The SQLite file: opening it, transactions, copies."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, event
from sqlalchemy.exc import DBAPIError
from sqlmodel import Session, create_engine

from ade_core.errors import UserError
from ade_core.home import make_home
from ade_core.paths import check_output, staged

FILE = "reviews.db"
REVISION = "1"
MIGRATIONS = Path(__file__).parent / "migrations"
_WAIT_SECONDS = 120
_TROUBLES = {
    sqlite3.SQLITE_FULL: "cannot grow, as the disk is full; free some space and try again",
    sqlite3.SQLITE_IOERR: "cannot be written or read; check the disk and its free space",
    sqlite3.SQLITE_BUSY: "is held by another program; close that and try again",
    sqlite3.SQLITE_READONLY: "is read-only; change its permissions, or set ADE_HOME",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened; check its permissions, or set ADE_HOME",
    sqlite3.SQLITE_CORRUPT: "is damaged; put a backup in its place",
    sqlite3.SQLITE_NOTADB: "is no review database; put a backup in its place",
}


def _prepare(connection: sqlite3.Connection, record: Any) -> None:
    # Left to itself, Python's driver begins transactions late, and none for a change of schema.
    connection.isolation_level = None
    for pragma in ("foreign_keys = ON", "synchronous = FULL", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}")


class Database:
    def __init__(self, path: Path | None = None) -> None:
        self.path = path or make_home() / FILE
        self._engine = create_engine(
            URL.create("sqlite", database=str(self.path)),
            connect_args={"timeout": _WAIT_SECONDS},
            # An error's message would otherwise quote posts.
            hide_parameters=True,
            max_overflow=-1,
        )
        event.listen(self._engine, "connect", _prepare)
        if self._revision() != REVISION:
            self._migrate()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, sqlite3.Error) as error:
            code = getattr(getattr(error, "orig", error), "sqlite_errorcode", 0) & 0xFF
            if code not in _TROUBLES:
                raise
            raise UserError(f"The review database {self.path} {_TROUBLES[code]}.") from error

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Session]:
        with self._explained(), Session(self._engine, expire_on_commit=False) as session:
            session.connection().exec_driver_sql(begin)
            yield session
            session.commit()

    def reading(self) -> AbstractContextManager[Session]:
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[Session]:
        """What was written is on disk when the block ends. Writers take turns, so keep it short."""
        return self._transaction("BEGIN IMMEDIATE")

    @contextmanager
    def _plain(self) -> Iterator[sqlite3.Connection]:
        with self._explained(), closing(sqlite3.connect(self.path, timeout=_WAIT_SECONDS)) as plain:
            yield plain

    def _revision(self) -> str | None:
        with self._plain() as plain:
            if not plain.execute(
                "SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'"
            ).fetchone():
                return None
            return str(plain.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0])

    def _migrate(self) -> None:
        """In one transaction, so that a failure leaves the file as it was."""
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError
        from filelock import FileLock

        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        # Changing the journal does not wait for other connections, as transactions do.
        with FileLock(f"{self.path}.lock"), self._explained(), self._engine.connect() as connection:
            # Rebuilding a table would cascade into the rows that point at it.
            for statement in ("PRAGMA journal_mode = WAL", "PRAGMA foreign_keys = OFF"):
                connection.exec_driver_sql(statement)
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, REVISION)
            except CommandError as error:
                raise UserError(
                    f"The review database {self.path} is of a newer format; upgrade ade-workbench."
                ) from error
            connection.commit()
        self.close()

    def backup(self, target: Path) -> None:
        """A whole, closed copy, safe to take while others write."""
        check_output(target, self.path)
        with staged(target) as draft, self._plain() as plain, closing(sqlite3.connect(draft)) as to:
            plain.backup(to)

    def scrub(self) -> None:
        """Rewrite the file and empty its log, so that neither has a trace of deleted rows."""
        with self._plain() as plain:
            plain.execute("VACUUM")
            if plain.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise UserError(
                    f"It is deleted, but traces stay in {self.path.name}-wal until another program "
                    "stops reading the database; close that program."
                )

    def close(self) -> None:
        self._engine.dispose()
