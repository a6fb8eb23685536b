"""The Review tab. It talks to routes of its own, since a card must answer faster than gradio's
queue does, and so that one guard stands before everything that touches the store."""

from collections.abc import Awaitable, Callable

import gradio as gr
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse

from ade_app.web.access import from_own_page
from ade_app.web.render import PAGE_ASSETS, render
from ade_app.web.review import cards, models, posts, visitors
from ade_app.web.service import Service
from ade_app.web.widgets import MAX_UPLOAD_BYTES
from ade_core.errors import UserError

_MAX_BODY_BYTES = 2_000_000


def build(service: Service) -> None:
    gr.HTML(
        render("review/frame", forgetful=service.forgetful),
        elem_classes="ade",
        apply_default_css=False,
        js_on_load=(PAGE_ASSETS / "review" / "desk.js").read_text(encoding="utf-8"),
    )
    if service.access.on_space:
        # Anywhere else, gradio would sign every visitor in as the machine's owner.
        gr.LoginButton()


def routes(service: Service) -> FastAPI:
    app = FastAPI(default_response_class=HTMLResponse, openapi_url=None)
    app.state.service = service
    for part in (cards, models, posts, visitors):
        app.include_router(part.router)

    @app.middleware("http")
    async def guard(request: Request, go_on: Callable[[Request], Awaitable[Response]]) -> Response:
        call = request.scope["path"].rpartition("/")[2]
        request.state.reviewer = service.access.reviewer(request)
        if not from_own_page(request):
            return PlainTextResponse("Only the workbench's own page may ask for this.", 403)
        if request.state.reviewer is None and call not in visitors.CALLS:
            return HTMLResponse(render("review/sign_in", access=service.access), 401)
        most = MAX_UPLOAD_BYTES if call == "import" else _MAX_BODY_BYTES
        size = request.headers.get("content-length", "0")
        if "transfer-encoding" in request.headers or not size.isdecimal() or int(size) > most:
            return PlainTextResponse(f"A request may hold {most // 10**6} MB; send less.", 413)
        response = await go_on(request)
        response.headers["Cache-Control"] = "no-store"
        return response

    @app.exception_handler(UserError)
    def explain(request: Request, error: UserError) -> Response:
        return PlainTextResponse(str(error).encode(errors="replace"), 400)

    return app
