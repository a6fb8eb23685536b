"""Pieces that the tabs share."""

import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from html import escape
from typing import Any, Self

import gradio as gr

from ade_app.web.service import Service
from ade_core.errors import UserError
from ade_core.language import MAIN_LANGUAGES, language_name
from ade_core.tables import Limits

PRIVATE: dict[str, Any] = {"api_visibility": "private"}
QUIET: dict[str, Any] = {"show_progress": "hidden", "trigger_mode": "always_last", **PRIVATE}
# Files take turns apart from pasted posts, which then never wait behind one.
SLOW: dict[str, Any] = {"concurrency_id": "files", "concurrency_limit": 2}
MAX_UPLOAD_BYTES = 200 * 10**6
PAGE_LIMITS = Limits(rows=250_000, cells=25_000_000, unpacked_bytes=500 * 10**6)
_SEND_CLICKS = """element.addEventListener('click', (event) => {
    const button = event.target.closest('button');
    if (button && !button.dataset.correct) trigger('click', {...button.dataset});
});"""


def html(value: str = "", name: str | None = None) -> gr.HTML:
    """A click on one of its buttons sends that button's data attributes."""
    return gr.HTML(
        value, elem_id=name, elem_classes="ade", apply_default_css=False, js_on_load=_SEND_CLICKS
    )


def shows_errors[**P, R](handler: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(handler)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return handler(*args, **kwargs)
        except UserError as error:
            # Toasts render HTML.
            raise gr.Error(escape(str(error), quote=False), print_exception=False) from None

    return wrapped


def language_choice() -> gr.Dropdown:
    names = sorted((language_name(code), code) for code in MAIN_LANGUAGES)
    return gr.Dropdown([("Detect", "auto"), *names], value="auto", label="Language", min_width=140)


@dataclass(frozen=True)
class Shared:
    """What a visitor does on one tab and sees on another."""

    service: Service
    stream: gr.State  # the share of ADEs and the recall that the visitor asked for
    labelled: gr.State  # their latest batch
    tagged: gr.State  # their latest notes
    _stops: dict[str | None, threading.Event] = field(default_factory=dict)

    @classmethod
    def create(cls, service: Service) -> Self:
        return cls(service, gr.State((None, None)), gr.State(None), gr.State(None))

    def gone(self, request: gr.Request) -> threading.Event:
        """Set once this visitor has closed the tab, so that their work can stop."""
        return self._stops.setdefault(request.session_hash, threading.Event())

    def leave(self, request: gr.Request) -> None:
        self._stops.pop(request.session_hash, threading.Event()).set()


type Stream = tuple[float | None, float | None]
