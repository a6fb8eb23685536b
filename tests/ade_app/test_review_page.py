"""The review loop in a real browser."""

import json
import threading

from playwright.sync_api import expect

from ade_app.web.access import Access
from storage import contents, posts
from storage.findings import settled_posts
from tests.ade_app.browsing import HOSTILE, choose, classify, label_file
from tests.storage.test_store import arrival, fill, labels
from tests.tiny import ADE, make_rows, write_csv
from trainer import retraining

SELECT = """(words) => {
    const post = document.querySelector('#marks .post');
    const walker = document.createTreeWalker(post, NodeFilter.SHOW_TEXT);
    while (!walker.nextNode().data.includes(words));
    const node = walker.currentNode, start = node.data.indexOf(words);
    getSelection().setBaseAndExtent(node, start, node, start + words.length);
}"""


def review(page, view=None):
    page.get_by_role("tab", name="Review").click()
    if view:
        page.get_by_role("button", name=view, exact=True).click()
    else:
        expect(page.locator("#card-post")).to_be_visible()
    return page.locator("#desk-view")


def test_the_whole_loop_by_keyboard(page, tmp_path, database):
    label_file(page, write_csv(tmp_path / "posts.csv", make_rows(40, seed=2)))
    choose(page, "Each post is for", "One reviewer")
    page.get_by_role("button", name="Send all to review").click()
    expect(page.locator("#sent")).to_contain_text("40 new posts")
    desk = review(page)
    page.keyboard.type("a" * 30)
    expect(desk).to_contain_text("30 of 40 reviewed")
    waiting = page.locator("#marks .post").text_content()
    page.reload()
    expect(page.locator("#marks .post")).to_have_text(waiting)
    page.keyboard.type("g")
    expect(page.locator("dialog")).to_contain_text("No side effects")
    page.keyboard.press("Escape")

    def press(name):
        page.get_by_role("button", name=name, exact=True).press("Enter")

    press("Findings")
    expect(desk).to_contain_text("30Settled")
    expect(desk).to_contain_text("a biased sample")
    press("Retrain")
    press("Retrain now")
    expect(desk.locator(".model").first).to_contain_text("Change (95% interval)", timeout=90_000)
    expect(page.locator("#classifier-in-use")).to_contain_text("tiny")
    desk.locator("[data-name=retrained-1]").press("Enter")
    expect(page.locator("#classifier-in-use")).to_contain_text("retrained-1")
    press("Score the waiting posts with the model in use")
    expect(desk).to_contain_text("Scored 10 waiting posts")
    press("Go back one step")
    expect(page.locator("#classifier-in-use")).to_contain_text("tiny")
    assert len(settled_posts(database)) == 30


def test_quick_typing_lands_each_key_on_its_own_post(page, database):
    fill(database, 12)
    desk = review(page)
    page.keyboard.type("ynuyzsnyzzyan")
    expect(desk).to_contain_text("6 of 12 reviewed")
    assert labels(database) == {"post 0": 1, "post 1": 0, "post 4": 1, "post 5": 1, "post 6": 0}


def test_keys_behind_a_failed_save_are_dropped_and_it_is_said(page, database):
    fill(database)
    review(page)
    held = []
    page.route("**/review/answer", lambda route: held.append(route), times=1)
    page.keyboard.type("ynn")
    while not held:
        page.wait_for_timeout(10)
    held[0].abort()
    expect(page.locator("#desk-error")).to_contain_text("may not be saved")
    page.keyboard.type("y")
    expect(page.locator("#said")).to_have_text("Saved: ADE.")
    assert labels(database) == {"post 0": 1}


def test_spans_errors_and_comment_on_the_card(page, database):
    text = f"😀\r\n\0 {ADE} 👍 feeling odd"
    posts.add_batch(database, HOSTILE, [arrival(text)])
    review(page)
    chips = page.locator("#marks .chip bdi")
    expect(chips).to_contain_text(["Aspirin", "a rash", "rash"])
    page.evaluate(SELECT, " feeling odd")
    page.keyboard.type("3")
    expect(chips.last).to_have_text("feeling odd")
    page.locator(".chip", has=page.locator("bdi.DISEASE")).get_by_label("Remove").click()
    expect(page.locator("#marks .post .DISEASE")).to_have_count(0)
    page.locator(".chip", has_text="a rash").get_by_label("Type").select_option("DISEASE")
    expect(page.locator("#marks .post span.DISEASE")).to_have_text("a rash")
    page.get_by_label("negation").check()
    page.locator("#card-post [name=language]").select_option("de")
    page.get_by_label("Comment").fill(HOSTILE)
    page.keyboard.type("\ny")
    expect(page.locator("#said")).to_have_text("Saved: ADE.")
    [stored] = settled_posts(database)
    assert {("Aspirin", "DRUG"), ("a rash", "DISEASE"), ("feeling odd", "EFFECT")} <= {
        (s.text, s.label) for s in stored.note.spans
    }
    assert (stored.post.language, stored.reviews[0].errors) == ("de", ["negation"])
    page.get_by_role("button", name="Findings").click()
    expect(page.locator("#kinds tr").nth(1)).to_contain_text("German1")
    page.get_by_role("button", name="Search").click()
    page.get_by_role("button", name="Open").click()
    expect(page.locator("#card-post q")).to_have_text(HOSTILE)


def test_a_blind_batch_hides_the_model(page, database):
    fill(database, double=True, blind=True)
    assert "%" not in review(page).locator("#card-post").inner_text()
    page.keyboard.type("a")
    expect(page.locator("#desk-error")).to_contain_text("no answer of the model's")
    assert labels(database) == {}


def test_import_export_search_and_delete(page, tmp_path, database):
    name = "<img src=x onerror=window.hit=1>${1}.csv"
    desk = review(page, "Batches and files")
    page.get_by_label("File of reviews").set_input_files(
        write_csv(tmp_path / name, [{"text": HOSTILE, "label": 1}])
    )
    page.get_by_role("button", name="Import").click()
    expect(page.locator("#batches bdi")).to_have_text(name)
    desk.locator("[data-call=export] select").select_option(".jsonl")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export").click()
    assert json.loads(download.value.path().read_text())["text"] == HOSTILE
    page.get_by_role("button", name="Search").click()
    page.get_by_label("Posts that hold").fill('ONERROR "')
    page.keyboard.press("Enter")
    expect(desk).to_contain_text("No stored post matches")
    page.get_by_label("Posts that hold").fill("ONERROR")
    page.keyboard.press("Enter")
    expect(page.locator("#found .post")).to_have_text(HOSTILE)
    page.get_by_role("button", name="Delete").click()
    expect(desk).to_contain_text("No stored post matches")
    assert labels(database) == {}


def test_retraining_leaves_the_page_usable_and_can_be_cancelled(page, database, home, monkeypatch):
    def endless(bundle, posts, name, *, device, progress):
        while not threading.Event().wait(0.02):
            progress("Fold 1 of 3", 1, 2)

    monkeypatch.setattr(retraining, "retrain", endless)
    desk = review(page, "Retrain")
    page.get_by_role("button", name="Retrain now").click()
    expect(desk).to_contain_text("Fold 1 of 3: 1 of 2")
    page.get_by_role("tab", name="Classify").click()
    card = classify(page, ADE)
    expect(card).to_contain_text("Why")
    card.get_by_role("button", name="Correct to").click()
    expect(card).to_contain_text("Saved as not an ADE")
    review(page, "Retrain").get_by_role("button", name="Cancel").click()
    expect(desk).to_contain_text("Cancelled")
    assert (labels(database), list((home / "bundles").iterdir())) == ({ADE: 0}, [])


def test_a_visitors_correction_waits_for_a_reviewer_who_signs_in(
    serving, visit, database, tmp_path
):
    page = visit(serving(access=Access(reachable=True, password="correct horse"), forgetful=True))
    label_file(page, write_csv(tmp_path / "posts.csv", [{"text": ADE}, {"text": "Private."}]))
    page.get_by_role("button", name="Send all to review").click()
    expect(page.locator("#sent")).to_contain_text("Only reviewers")
    page.locator("#batch-posts").get_by_role("button", name="Correct to").first.click()
    expect(page.locator("#batch-posts")).to_contain_text("waits for a reviewer")
    assert ([post.text for post in contents.search(database, "", 9)], labels(database)) == (
        [ADE],
        {},
    )
    page.get_by_role("tab", name="Review").click()
    expect(page.get_by_text("no lasting storage")).to_be_visible()
    page.get_by_label("Your name").fill("first reviewer")
    page.get_by_label("Password").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#desk-error")).to_contain_text("not the password")
    page.get_by_label("Password").fill("correct horse")
    page.keyboard.press("Enter")
    expect(page.locator("#card-post")).to_contain_text("suggests not an ADE")
    page.keyboard.type("y")
    expect(page.locator("#said")).to_have_text("Saved: ADE.")
    assert settled_posts(database)[0].reviews[0].reviewer == "first reviewer"
