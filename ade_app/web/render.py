"""HTML from the templates in assets/page. Whatever a user wrote is escaped there."""

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from ade_app.web.pieces import pieces
from ade_core.language import language_name
from ade_core.paths import ASSETS

PAGE_ASSETS = ASSETS / "page"


def percent(share: float) -> str:
    """No calibration is good enough to say 0% or 100% of a single post."""
    return "under 1%" if share < 0.01 else "over 99%" if share > 0.99 else f"{share:.0%}"


def exact(text: str) -> Markup:
    """Escaped so that a browser keeps every character in its place, and offsets in it hold."""
    safe = str(escape(text.encode(errors="replace").decode()))
    return Markup(safe.replace("\r", "&#13;").replace("\0", "\ufffd"))


_templates = Environment(
    loader=FileSystemLoader(PAGE_ASSETS),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    # Half of a surrogate pair, which JSON files can hold, cannot be sent to a browser.
    finalize=lambda v: v.encode(errors="replace").decode() if type(v) is str else v,
)
_templates.filters.update(language=language_name, percent=percent, exact=exact)
_templates.globals.update(pieces=pieces)


def markdown(text: str) -> str:
    """With no HTML and no images, since a card may come from a stranger."""
    return f'<div class="document">{MarkdownIt("js-default").disable("image").render(text)}</div>'


def render(template: str, **values: object) -> str:
    return _templates.get_template(f"{template}.html").render(values)
