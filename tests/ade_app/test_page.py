"""The page in a real browser."""

import json
import subprocess
import threading
import time

import openpyxl
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from playwright.sync_api import expect

from ade_app.web import batch
from ade_core import UserError, ensemble
from ade_core.network import Network
from tests.ade_app.browsing import HOSTILE, choose, classify, label_file, upload
from tests.test_project import documented
from tests.tiny import ADE, NO_ADE, make_rows, write_csv


def test_one_post_gets_a_verdict_and_a_reason(page):
    card = classify(page, ADE)
    expect(card).to_contain_text("seems to report an adverse drug event")
    expect(card).to_contain_text("above the threshold")
    expect(card).to_contain_text("English")
    expect(card).to_contain_text("Why: without the shaded sentence")
    assert "".join(card.locator("mark").all_text_contents()) == "Aspirin gave me a rash."
    expect(card.locator("span.DRUG")).to_have_text("Aspirin")
    expect(card.locator("span.DISEASE > span.EFFECT")).to_have_text("rash")


def test_many_posts_stay_text(page):
    page.get_by_label("A post on each line").check()
    cards = classify(page, f"{NO_ADE}\n\n{HOSTILE}\n???")
    expect(cards.locator(".post")).to_have_text([NO_ADE, HOSTILE, "???"])
    expect(cards.locator(".verdict")).to_contain_text(["No ADE", "ADE", "Not scored"])


def test_the_persian_example_reads_right_to_left(page):
    page.get_by_role("button", name="Persian").click()
    expect(page.locator("#answers .post")).to_have_css("direction", "rtl")
    expect(page.locator("#answers")).to_contain_text("not trained on Persian")


def test_a_labelled_file_from_upload_to_download_and_the_model_tab(page, tmp_path):
    rows = [{"Nr": f"00{r['id']}", "Body": r["text"], "label": r["label"]} for r in make_rows(30)]
    rows += [{"Nr": "a", "Body": NO_ADE, "label": 1}, {"Nr": "b", "Body": HOSTILE, "label": ""}]
    label_file(page, write_csv(tmp_path / "posts.csv", rows))
    listing = page.locator("#batch-posts")
    expect(page.locator("#summary")).to_contain_text("German")
    expect(listing).to_contain_text("32 posts, page 1 of 2")
    listing.get_by_role("button", name="Next").click()
    expect(listing.locator(".post")).to_have_count(7)
    choose(page, "Order", "As in the file")
    expect(listing.locator(".post").first).to_have_text(rows[0]["Body"])
    page.get_by_label("Containing").fill("ONERROR")
    expect(listing.locator(".post")).to_have_text([HOSTILE])
    page.locator("#batch-matrices [data-cell=fn][data-language=en]").click()
    expect(listing.locator(".post")).to_have_text([NO_ADE])

    with page.expect_download() as download:
        page.get_by_role("button", name="Download with every column").click()
    download.value.save_as(saved := tmp_path / download.value.suggested_filename)
    header, *cells = openpyxl.load_workbook(saved).active.values
    assert header[:5] == ("Nr", "Body", "label", "ade_probability", "ade_label")
    assert [row[:2] for row in cells] == [(row["Nr"], row["Body"]) for row in rows]

    page.get_by_role("tab", name="Model").click()
    page.get_by_label("My labelled file").check()
    page.locator("#model-matrices [data-cell=fn][data-language=en]").click()
    expect(page.locator("#model-posts .post")).to_have_text([NO_ADE])


def test_a_bad_file_gets_a_message(page, tmp_path):
    (tmp_path / "bad.csv").write_text("id,text\n1,a,b\n")
    upload(page, tmp_path / "bad.csv")
    expect(page.get_by_role("alert")).to_contain_text("Row 2 of bad.csv has more cells")


def test_a_batch_shows_progress_and_can_be_cancelled(page, tmp_path, monkeypatch):
    real = Network.trunk
    monkeypatch.setattr(Network, "trunk", lambda *given: time.sleep(0.5) or real(*given))
    rows = [{"text": row["text"] * 40} for row in make_rows(300)]
    label_file(page, write_csv(tmp_path / "long.csv", rows))
    expect(page.locator("#batch-message")).to_contain_text("Labelling")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#batch-message")).to_contain_text("Cancelled")
    expect(page.get_by_role("button", name="Label the file")).to_be_enabled()


def test_the_model_tab_shows_what_a_threshold_gives(page):
    page.get_by_role("tab", name="Model").click()
    expect(page.locator("#figures")).to_contain_text("tuned on these posts")
    expect(page.locator("#model-matrices svg")).to_have_count(2)
    expect(page.locator("#outlook")).to_contain_text("Precision")
    page.get_by_label("number input for Threshold").fill("0")
    expect(page.locator("#outlook")).to_contain_text("1000Reviewing load")
    page.get_by_label("Share of ADEs").fill("2")
    page.get_by_role("button", name="Use in Classify and Batch").click()
    expect(page.locator("#applied")).to_contain_text("flags 20 of 1,000")
    page.get_by_role("button", name="Model card").click()
    expect(page.locator("#model-card")).to_contain_text("Training data")


def test_the_first_start_shows_the_download_and_can_be_tried_again(
    serving, visit, encoder, monkeypatch
):
    go_on, attempts = threading.Event(), []

    def download(name, progress):
        attempts.append(name)
        if len(attempts) == 1:
            raise UserError("There is no network.")
        progress("Downloading it (2.2 GB, only this once), MB", 500, 2240)
        go_on.wait(60)
        return encoder

    monkeypatch.setattr(ensemble, "fetch_backbone", download)
    page = visit(serving())
    expect(page.get_by_role("alert")).to_contain_text("no network")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_text("2.2 GB")).to_contain_text("500 of 2,240")
    go_on.set()
    expect(page.get_by_text("2.2 GB")).to_have_count(0)
    expect(classify(page, ADE)).to_contain_text("above the threshold")


def test_the_http_endpoint(address):
    client = Client(address, verbose=False, analytics_enabled=False)
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/classify", "/tag"]
    [marked] = client.predict([ADE], api_name="/tag")
    assert [span["text"] for span in marked["spans"]] == ["Aspirin", "a rash", "rash"]
    answers = client.predict([ADE, NO_ADE, ""], api_name="/classify")
    assert [answer["label"] for answer in answers] == [1, 0, None]
    assert client.predict([ADE], "German", api_name="/classify")[0]["language"] == "de"
    with pytest.raises(AppError, match="list of strings"):
        client.predict(ADE, api_name="/classify")


def test_the_documented_http_calls(address):
    def here(language):
        return documented("reference.md", language)[-1].replace("http://127.0.0.1:7860/", address)

    reply = subprocess.run(here("sh"), shell=True, capture_output=True, check=True).stdout
    assert json.loads(reply)["data"][0][0]["verdict"] == "ADE"
    exec(here("python").replace("http://127.0.0.1:7860", address), {})


def test_a_batch_sums_up_drugs_and_effects_by_the_users_dictionary(page, tmp_path):
    texts = [ADE, "ASPIRIN gave me a rash.", "Warfarin made me dizzy.", NO_ADE]
    (tmp_path / "terms.csv").write_text(f"a rash;Rash {HOSTILE[:33]}\n")
    upload(page, write_csv(tmp_path / "posts.csv", [{"text": text} for text in texts]))
    page.get_by_role("button", name="Sheet, encoding and dictionary").click()
    page.locator("#dictionary input[type=file]").set_input_files(tmp_path / "terms.csv")
    expect(page.locator("#dictionary")).to_contain_text(".csv")
    page.get_by_role("button", name="Label the file").click()
    summary = page.locator("#mentions")
    expect(summary).to_contain_text("mentions, not causes")
    expect(summary.locator("td")).to_have_text(
        ["aspirin", f"Rash {HOSTILE[:33]}", "2", "warfarin", "dizzy", "1"]
    )
    summary.get_by_role("button", name="2").click()
    expect(page.locator("#mention-posts .post")).to_have_text(texts[:2])


def test_notes_are_marked_downloaded_and_evaluated(page, tmp_path):
    (tmp_path / "a.txt").write_text(f"{NO_ADE} {HOSTILE}")
    (tmp_path / "a.ann").write_text("T1\tFARMACO 16 29\tAspirin works\n")
    page.get_by_role("tab", name="Notes").click()
    page.locator("#note textarea").fill("Warfarin made me dizzy.")
    page.locator("#note-upload input[type=file]").set_input_files([*tmp_path.iterdir()])
    expect(page.locator("#note-upload")).to_contain_text(".ann")
    page.get_by_role("button", name="Mark drugs").click()
    expect(page.locator("#notes .post")).to_have_text(
        ["Warfarin made me dizzy.", f"{NO_ADE} {HOSTILE}"]
    )
    expect(page.locator("#notes .post span.DRUG").first).to_have_text("Warfarin")
    page.get_by_role("tab", name="Model").click()
    page.get_by_role("tab", name="Tagger").click()
    expect(page.locator("#tagger-figures svg")).to_have_count(5)
    page.get_by_label("My marked notes").check()
    expect(page.locator("#span-errors tr").nth(1).locator("td")).to_have_text(
        ["too short", "a", "Aspirin works", "Aspirin"]
    )
    page.get_by_role("tab", name="Notes").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the spans").click()
    first = json.loads(download.value.path().read_text().splitlines()[0])
    assert [span["text"] for span in first["spans"]] == ["Warfarin", "dizzy"]


def test_closing_the_tab_stops_its_batch(browser, address, tmp_path, monkeypatch):
    real, ended = Network.trunk, threading.Event()
    monkeypatch.setattr(Network, "trunk", lambda *given: time.sleep(0.5) or real(*given))
    monkeypatch.setattr(batch.Cancelled, "__init__", lambda self: ended.set())
    with browser.new_page() as page:
        page.goto(address)
        label_file(
            page, write_csv(tmp_path / "a.csv", [{"text": r["text"] * 40} for r in make_rows(300)])
        )
        expect(page.locator("#batch-message")).to_contain_text("Labelling")
    assert ended.wait(20)
