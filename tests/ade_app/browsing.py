"""Steps that a user takes on the page."""

from playwright.sync_api import expect

HOSTILE = "<img src=x onerror=window.hit=1> ${window.hit=1} {{value}} **bold** gave me a rash"
expect.set_options(timeout=10_000)


def classify(page, text):
    page.locator("#posts textarea").fill(text)
    page.locator("#classify").click()
    return page.locator("#answers article")


def choose(page, label, option):
    page.get_by_label(label, exact=True).click()
    page.get_by_role("option", name=option, exact=True).click()


def upload(page, path):
    page.get_by_role("tab", name="Batch").click()
    page.locator("#upload input[type=file]").set_input_files(path)


def label_file(page, path):
    upload(page, path)
    expect(page.locator("#batch-message")).to_contain_text("with posts in")
    page.get_by_role("button", name="Label the file").click()
