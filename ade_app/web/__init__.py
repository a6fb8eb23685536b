"""The page: a module for each tab, and the HTTP endpoints."""

import logging
import os
import signal
from pathlib import Path

import gradio as gr
from gradio.utils import get_space
from starlette.routing import Mount

from ade_app.lasting import Keeper
from ade_app.web import api, batch, classify, model, notes, review, tagger_figures
from ade_app.web.access import Access
from ade_app.web.render import PAGE_ASSETS, render
from ade_app.web.service import Service
from ade_app.web.widgets import MAX_UPLOAD_BYTES, PRIVATE, Shared, html
from ade_core.errors import UserError
from ade_core.home import home

log = logging.getLogger(__name__)
_SWEEP_SECONDS, _KEEP_FILES_SECONDS = 600, 6 * 3600

# At its default level it logs a line for each of gradio's requests to itself.
logging.getLogger("httpx").setLevel(logging.WARNING)


def build_page(service: Service) -> gr.Blocks:
    with gr.Blocks(
        title="ADE Workbench",
        analytics_enabled=False,
        delete_cache=(_SWEEP_SECONDS, _KEEP_FILES_SECONDS),
    ) as page:
        html(render("header"))
        banner, clock, retry = html(), gr.Timer(0.5), gr.Button("Try again", visible=False)
        shared = Shared.create(service)
        with gr.Tabs():
            with gr.Tab("Classify"):
                classify.build(shared)
            with gr.Tab("Batch"):
                batch.build(shared)
            with gr.Tab("Notes"):
                notes.build(shared)
            with gr.Tab("Review"):
                review.build(service)
            with gr.Tab("Model") as tab, gr.Tabs():
                with gr.Tab("Classifier"):
                    model.build(shared, tab)
                with gr.Tab("Tagger") as inner:
                    tagger_figures.build(shared, [tab, inner])
        api.build(service)
        page.unload(shared.leave)

        def report() -> tuple[str, gr.Timer, gr.Button]:
            status = service.status
            return (
                render("status", status=status),
                gr.Timer(active=status.loading),
                gr.Button(visible=bool(status.error)),
            )

        outputs = [banner, clock, retry]
        gr.on([page.load, clock.tick], report, None, outputs, show_progress="hidden", **PRIVATE)
        retry.click(service.start, **PRIVATE).then(report, None, outputs, **PRIVATE)
    return page.queue(max_size=200, default_concurrency_limit=4)  # type: ignore[no-any-return]


def launch(
    service: Service, *, host: str = "127.0.0.1", port: int | None = None
) -> tuple[gr.Blocks, str]:
    """Start serving, and return the page and its address."""
    page = build_page(service)
    script = (PAGE_ASSETS / "page.js").read_text(encoding="utf-8")
    try:
        _, address, _ = page.launch(
            server_name=host,
            server_port=port,
            prevent_thread_lock=True,
            quiet=True,
            share=False,
            theme=gr.themes.Base(primary_hue="teal", neutral_hue="slate"),
            css_paths=PAGE_ASSETS / "style.css",
            footer_links=["api"],
            run_history=False,
            enable_monitoring=False,
            max_file_size=MAX_UPLOAD_BYTES,
            ssr_mode=False,
            head=f"<script>{script}</script>",
            blocked_paths=[str(home())],
            app_kwargs={"routes": [Mount("/review", review.routes(service))]},
        )
    except OSError as error:
        raise UserError(
            "Cannot listen at that address; choose another --port or --host."
        ) from error
    service.start()
    return page, address


def serve(
    model: str | None = None,
    tagger: str | None = None,
    *,
    device: str | None = None,
    host: str | None = None,
    port: int | None = None,
) -> None:
    on_space = get_space() is not None
    host = host or (os.environ.get("GRADIO_SERVER_NAME", "0.0.0.0") if on_space else "127.0.0.1")
    access = Access.from_environment(host, on_space=on_space)
    bucket = Path(name) if (name := os.environ.get("ADE_LASTING")) else None
    keeper = Keeper(bucket) if bucket and bucket.is_dir() else None
    service = Service(
        model or os.environ.get("ADE_MODEL"),
        tagger or os.environ.get("ADE_TAGGER"),
        device=device,
        access=access,
        forgetful=keeper is None and (on_space or bucket is not None),
    )
    page, address = launch(service, host=host, port=port)
    print(f"ADE Workbench is at {address} (Ctrl+C stops it)", flush=True)
    if access.reachable and not (access.password or on_space):
        log.warning("Others can reach the page, so nobody can review until ADE_PASSWORD is set.")
    if keeper:
        keeper.start()
    # A Space is stopped by this signal. As with Ctrl+C, uploads are deleted and reviews copied.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        page.block_thread()
    finally:
        if keeper:
            keeper.save()
        service.close()
