"""The page: a module for each tab, and the HTTP endpoint."""

import logging

import gradio as gr

from ade_app.web import api, batch, classify, model
from ade_app.web.render import PAGE_ASSETS, render
from ade_app.web.service import Service
from ade_app.web.widgets import PRIVATE, Shared, html
from ade_core.bundle import Bundle
from ade_core.errors import UserError

MAX_UPLOAD = "200mb"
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
            with gr.Tab("Model") as tab:
                model.build(shared, tab)
        api.build(service)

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


def launch(page: gr.Blocks, *, host: str | None = None, port: int | None = None) -> str:
    """Start serving, on loopback unless told otherwise, and return the address."""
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
            max_file_size=MAX_UPLOAD,
            ssr_mode=False,
        )
    except OSError as error:
        raise UserError(
            "Cannot listen at that address; choose another --port or --host."
        ) from error
    return address


def serve(
    model: str | None = None,
    *,
    device: str | None = None,
    host: str | None = None,
    port: int | None = None,
) -> None:
    service = Service(Bundle.load(model), device)
    page = build_page(service)
    print(f"ADE Workbench is at {launch(page, host=host, port=port)} (Ctrl+C stops it)", flush=True)
    service.start()
    page.block_thread()
