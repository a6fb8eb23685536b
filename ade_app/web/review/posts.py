"""The stored posts as a whole: findings, search, batches, import and export."""

import tempfile
from collections import Counter
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from ade_app.dialects import FORMATS
from ade_app.reviewing import export_reviews, import_reviews
from ade_app.web.render import render
from ade_app.web.review.context import App, Asked, Reviewer, RowId
from ade_app.web.service import Service
from ade_app.web.widgets import PAGE_LIMITS
from ade_core.errors import UserError
from ade_core.tables import ReadOptions
from storage import contents
from storage.findings import findings
from storage.settling import ERROR_KINDS

router = APIRouter()
MOST_FOUND = 50
_Dialect = Literal["label-studio", "doccano"]


class Search(Asked):
    words: str = ""


class Deletion(Search):
    post: RowId | None = None
    batch: RowId | None = None


class Export(Asked):
    format: Literal[".xlsx", ".csv", ".jsonl"] | _Dialect
    mask: bool = False


@router.post("/findings")
def show_findings(service: App) -> str:
    found = findings(service.database)
    totals = sum(found.errors.values(), Counter[str]())
    kinds = sorted(ERROR_KINDS, key=lambda kind: -totals[kind])
    return render("review/findings", found=found, kinds=kinds)


@router.post("/search")
def search(asked: Search, service: App) -> str:
    found = contents.search(service.database, asked.words, MOST_FOUND + 1)
    return render("review/search", words=asked.words, found=found, most=MOST_FOUND)


def _batches(service: Service, said: str = "") -> str:
    return render("review/batches", batches=contents.batches(service.database), said=said)


@router.post("/batches")
def batches(service: App) -> str:
    return _batches(service)


@router.post("/delete")
def delete(asked: Deletion, service: App) -> str:
    if asked.post is not None:
        contents.delete_post(service.database, asked.post)
        return search(asked, service)
    count = contents.delete_batch(service.database, asked.batch or 0)
    return _batches(service, f"The batch is deleted, with {count:,} posts that no other has.")


@router.post("/import")
async def import_file(
    request: Request, service: App, reviewer: Reviewer, name: str, format: _Dialect | None = None
) -> str:
    with tempfile.TemporaryDirectory() as folder:
        try:
            path = Path(folder, Path(name).name)
            with path.open("wb") as file:
                async for part in request.stream():
                    file.write(part)
        except (OSError, ValueError) as error:
            raise UserError("The file cannot be stored; rename it, or free some space.") from error
        options = ReadOptions(limits=PAGE_LIMITS)
        imported = await run_in_threadpool(
            import_reviews, service.database, path, reviewer, dialect=format, options=options
        )
    return await run_in_threadpool(_batches, service, str(imported))


@router.post("/export")
def export(asked: Export, service: App) -> Response:
    """Sent in the reply, so that it never lies in gradio's cache, which anyone may fetch from."""
    dialect = asked.format if asked.format in FORMATS else None
    name = f"reviews{FORMATS.get(asked.format, asked.format)}"
    with tempfile.TemporaryDirectory() as folder:
        export_reviews(service.database, Path(folder, name), dialect=dialect, mask=asked.mask)
        headers = {"Content-Disposition": f"attachment; filename={name}"}
        return Response(Path(folder, name).read_bytes(), headers=headers)
