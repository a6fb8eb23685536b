"""A real browser: Chromium or Chrome from PATH, or else Playwright's own."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from ade_app.web import launch
from ade_app.web.service import Service


@pytest.fixture(scope="package")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def serving(bundle_folder, tagger_folder, home):
    """Starts the page on the tiny models and an empty store, and returns its address."""
    pages = []

    def start(**options):
        page, address = launch(Service(bundle_folder, tagger_folder, **options))
        pages.append(page)
        return address

    yield start
    for page in pages:
        page.close(verbose=False)


@pytest.fixture
def address(serving):
    return serving()


@pytest.fixture
def visit(browser):
    """Opens an address, and checks afterwards that no post ran and nothing left the machine."""
    pages, outside = [], []

    def open_page(address):
        context = browser.new_context()
        context.route(
            lambda url: url.startswith("http") and not url.startswith("http://127.0.0.1"),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        pages.append(page := context.new_page())
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(address)
        return page

    yield open_page
    hits = [page.evaluate("window.hit") for page in pages]
    for page in pages:
        page.context.close()
    assert (hits, outside) == ([None] * len(pages), [])


@pytest.fixture
def page(address, visit):
    return visit(address)


@pytest.fixture
def tiny_models(bundle_folder, tagger_folder, home, monkeypatch, tmp_path):
    """Commands run in an empty folder, on the tiny models."""
    monkeypatch.setenv("ADE_MODEL", str(bundle_folder))
    monkeypatch.setenv("ADE_TAGGER", str(tagger_folder))
    monkeypatch.chdir(tmp_path)
