"""The desk in Chromium, with a scripted model."""

import io
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from router import Router
from tests.router.desk.scripted import (
    MARKUP,
    PACKET,
    TWO_BORROWERS,
    auditing_team,
    auditor,
    lending_team,
    underwrite,
)
from tests.router.server.serving import Gate
from tests.serving import KEY
from threads.testing import ScriptedModel


def row(page, section, name):
    return page.locator(f"#{section} dl > div", has_text=name)


def correct(page, value, reason="Misprinted."):
    """Returns when the next page has loaded: until then its script hears no key."""
    form = page.locator("form", has=page.get_by_label("New value"))
    for label, typed in (("New value", value), ("Your name", "Ada"), ("Reason", reason)):
        form.get_by_label(label).fill(typed)
    with page.expect_event("load"):
        form.get_by_role("button").click()


def test_a_reviewer_takes_the_loan_packet_from_upload_to_sign_off(open_desk, new_page, tmp_path):
    gate = Gate(None)

    async def held_at_first(request):
        await gate(request)
        return await underwrite(request)

    server, page = (
        open_desk(ScriptedModel(held_at_first), lending_team(tmp_path), "claims"),
        new_page(),
    )
    page.goto(server.link)
    page.get_by_role("link", name="Start the first case").click()
    page.locator("[type=file]").set_input_files(sorted(PACKET.iterdir()))
    page.get_by_role("radio", name="lending").check()
    page.get_by_role("button", name="Start the case").click()
    expect(page.locator("[data-live] li li", has_text="income")).to_contain_text("Extracting 2")
    gate.opened.set()

    expect(page.locator("#verdict")).to_contain_text("Recommendation: refer")
    expect(page.locator("#verdict")).to_contain_text("must equal the sum of its lines")
    expect(page.locator("#ratios b")).to_have_text("7,450.00")

    row(page, "findings", "Income lines 2").get_by_role("link").click()
    expect(page.get_by_role("heading", name="application.pdf page 1 of 2")).to_be_visible()
    expect(page.locator("rect.marked")).to_be_in_viewport()
    expect(page.locator("mark")).to_have_text(re.compile(r"^Overtime\s+\$550.00$"))
    page.locator(".picture img").evaluate("image => image.decode()")
    marked = Image.open(io.BytesIO(page.locator("rect.marked").screenshot())).convert("L")
    assert marked.getextrema()[0] < 100, "there is print under the highlight"

    correct(page, "$1,550", "The employer confirmed it.")
    expect(page.locator("#ratios b")).to_have_text("8,450.00")
    expect(page.locator("#panel")).to_contain_text("Was 550.00")
    expect(row(page, "checks", "Income adds up")).to_contain_text("Passed")

    page.get_by_role("radio", name="Approve").focus()
    for key in ("Space", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#sign-off")).to_contain_text("Approved by Ada")
    [case] = server.cases.list()
    assert (case.status, case.decision) == ("completed", "approved")

    with page.expect_download() as download:
        page.get_by_role("link", name="HTML").click()
    assert "The employer confirmed it." in download.value.path().read_text()

    page.set_viewport_size({"width": 375, "height": 700})
    url = page.url
    thread = page.get_by_text("Open the thread of income").get_attribute("href")
    for address in (
        url,
        f"{url}/findings/loan_amount/1",
        *(server.url + p for p in (thread, "/new", "/")),
    ):
        assert page.goto(address).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, address


def test_a_processor_finds_a_deposit_on_its_page_and_corrects_it(open_desk, new_page):
    server, page = open_desk("none", "loans"), new_page()
    page.goto(server.link)
    page.goto(f"{server.url}/new")
    page.locator("[type=file]").set_input_files(TWO_BORROWERS)
    page.get_by_role("button", name="Start the case").click()
    expect(page.locator("#people")).to_contain_text("Avery Placeholder; Rowan Exemplar")
    expect(page.locator("#verdict")).to_contain_text("amount 18,000.00")
    url = page.url

    page.locator("summary", has_text="Bank statement 1").click()
    expect(page.get_by_text("Transactions: 13 rows")).to_be_visible()
    expect(page.get_by_role("link", name="Check 1041")).to_be_hidden()
    page.locator("summary", has_text="Bank statement 4").click()
    page.get_by_role("link", name="18,000.00", exact=True).click()
    # Opening the statement shows the same page, with all of its values marked.
    expect(page.get_by_label("New value")).to_have_value("18,000.00")
    expect(page.get_by_role("heading", name="two_borrowers.pdf page 16")).to_be_visible()
    page.locator(".picture img").evaluate("image => image.decode()")
    marked = Image.open(io.BytesIO(page.locator("rect.marked").screenshot())).convert("L")
    assert marked.getextrema()[0] < 100 and marked.width < 100, "the box is round the value alone"

    correct(page, "1,800")
    expect(page.locator("#verdict")).to_contain_text("off by 16,200.00")

    page.set_viewport_size({"width": 375, "height": 700})
    for end in ("", "/records/bank_statement[1]", "/records/w2", "/documents/1/pages/1"):
        assert page.goto(url + end).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, end


def test_markup_in_a_name_a_document_or_an_answer_stays_text(open_desk, new_page, tmp_path):
    name = "<img src=x onerror=document.title='ran'>.txt"
    model = auditor((name, "Total 5.00", "5.00"), says=f"**Fine.** {MARKUP}")
    server, page, fetched = open_desk(model, auditing_team(tmp_path)), new_page(), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(server.link)
    page.goto(f"{server.url}/new")
    content = f"Total 5.00\n{MARKUP}".encode()
    page.locator("[type=file]").set_input_files(
        {"name": name, "mimeType": "text/plain", "buffer": content}
    )
    expect(page.locator("ul.files")).to_contain_text(name)
    page.get_by_role("button", name="Start the case").click()
    expect(page.locator("#verdict strong")).to_have_text("Fine.")
    case = server.cases.list()[0].id
    (export := tmp_path / "case.html").write_text(server.cases.export(case, "html"))
    url, thread = page.url, server.cases.get(case).main_thread_id

    for address in (url, f"{url}/findings/total/1", f"{url}/threads/{thread}", export.as_uri()):
        page.goto(address)
        expect(page.locator("main")).to_contain_text('<script>document.title="ran"</script>')
        expect(page.locator("main")).to_contain_text(name)
        expect(page.locator("main :is(script, img, [href^=javascript])")).to_have_count(0)
        assert page.title() != "ran"
    page.goto(server.url)
    expect(page.get_by_role("link", name=name)).to_be_visible()
    assert [each for each in fetched if each.endswith(("/pixel", "/x"))] == []


def test_the_desk_works_without_scripts(open_desk, new_page, tmp_path):
    gate = Gate("All is well.")
    server = open_desk(ScriptedModel('{"total": []}', gate), auditing_team(tmp_path))
    page = new_page(java_script_enabled=False)
    page.goto(f"{server.url}/new")
    page.get_by_label("Key").fill(KEY)
    page.keyboard.press("Enter")
    page.get_by_label("Or paste text").fill("Total 5.00")
    page.get_by_role("button", name="Start the case").click()
    expect(page.get_by_role("heading", name="The team is working")).to_be_visible()
    gate.opened.set()
    expect(page.locator("#verdict")).to_contain_text("All is well.")


@pytest.fixture
def loan(open_desk, new_page):
    """A page on the sample of two borrowers, which code has read."""
    server, page = open_desk("none", "loans"), new_page(viewport={"width": 1400, "height": 800})
    server.case = Router.load("loans", model="none").analyze(TWO_BORROWERS).case_id
    page.goto(f"{server.link}&next=/cases/{server.case}")
    return server, page


def tab_to(page, target):
    for _ in range(150):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError(f"Tab never reaches {target}.")


def test_a_ratio_is_followed_to_a_box_and_corrected_by_keyboard_alone(loan):
    server, page = loan
    panel = page.locator("#panel")
    tab_to(page, page.locator("#ratios").get_by_role("link", name="Debt to income"))
    for words, step in (
        ("100 × (housing cost 2,856.58 + monthly debts 700.00) ÷ qualifying income", "monthly"),
        ("Avery Placeholder: debts 480.00 + Rowan Exemplar: debts 220.00", "Rowan"),
        ("220.00 = Application 2: debt payments", "debt payments"),
        ("220.00 = other debts", "other debts"),
    ):
        page.keyboard.press("Enter")
        expect(panel).to_contain_text(words)
        expect(panel).to_be_focused()
        tab_to(page, panel.locator(".working").get_by_role("link", name=step))
    page.keyboard.press("Enter")
    expect(page.get_by_label("New value")).to_have_value("220.00")
    expect(page.locator("rect.marked")).to_be_in_viewport()
    tab_to(page, page.get_by_label("New value"))
    for typed, key in (("1,920", "Tab"), ("A car loan.", "Tab"), ("Ada", "Enter")):
        page.keyboard.type(typed)
        page.keyboard.press(key)
    expect(page.locator("#ratios")).to_contain_text("46.52%")
    expect(page.locator("#conditions")).to_contain_text("at most 43% of income")
    expect(page.locator("rect.replaced")).to_be_in_viewport()
    page.wait_for_load_state()
    page.keyboard.press("Escape")
    expect(panel).to_have_count(0)
    assert len(server.cases.file(server.case).history) == 1


def test_the_form_and_the_place_stay_while_pages_turn_and_a_value_is_saved(loan):
    _, page = loan
    page.get_by_label("Reason (needed to reject)").fill("Half a thought")
    page.locator("summary", has_text="Bank statement 2").click()
    expect(page.get_by_role("heading", name="page 14 of 17")).to_be_visible()
    balance = page.locator("#records").get_by_role("link", name="16,971.98")
    balance.click()
    page.get_by_label("New value").fill("16,97l.00")
    page.get_by_role("link", name="Next", exact=True).click()
    expect(page.get_by_role("heading", name="page 15 of 17")).to_be_visible()
    page.get_by_label("Go to").select_option("1.4")
    page.get_by_role("button", name="Go", exact=True).click()
    expect(page.get_by_role("heading", name="page 4 of 17")).to_be_visible()
    expect(page.get_by_label("New value")).to_have_value("16,97l.00")

    page.locator("svg a", has_text="Pay stub 1, gross pay").locator("rect").click()
    expect(page.get_by_label("New value")).to_have_value("3,000.00")
    page.go_back()
    expect(page.get_by_label("New value")).to_have_value("16,97l.00")

    correct(page, "16,97l.00")
    expect(page.locator("#panel [role=alert]")).to_contain_text("bank statement 2, closing balance")
    expect(page.locator("#panel [role=alert]")).to_be_focused()
    correct(page, "16,971.00")
    expect(page.locator("#panel")).to_contain_text("Saved.")
    expect(page.locator("#records").get_by_role("link", name="16,971.00")).to_be_in_viewport()
    expect(page.get_by_label("Reason (needed to reject)")).to_have_value("Half a thought")


def test_a_correction_that_is_sent_after_the_session_ended_is_kept(loan):
    server, page = loan
    page.locator("#conditions").get_by_role("link", name="amount 18,000.00").click()
    expect(page.get_by_label("New value")).to_have_value("18,000.00")
    other = page.context.new_page()
    other.goto(server.url)
    other.get_by_role("button", name="Sign out").click()
    expect(other.get_by_label("Key")).to_be_visible()
    correct(page, "1,800")
    page.get_by_label("Key").fill(KEY)
    page.keyboard.press("Enter")
    expect(page.locator("#panel [role=alert]")).to_contain_text("nothing was saved")
    assert server.cases.file(server.case).history == []
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#verdict")).to_contain_text("off by 16,200.00")


def test_a_change_by_someone_else_is_never_shown_beside_stale_figures(loan):
    server, page = loan
    server.cases.correct(server.case, {"application[2].other_debts": "1920"}, by="Bo", reason="Car")
    page.locator("#ratios").get_by_role("link", name="Debt to income").click()
    expect(page.locator("#panel")).to_contain_text("46.52%")
    expect(page.locator("#ratios")).to_contain_text("46.52%")


def test_on_a_phone_a_value_takes_the_screen_and_gives_the_place_back(loan):
    _, page = loan
    page.set_viewport_size({"width": 360, "height": 740})
    page.locator("summary", has_text="Bank statement 4").click()
    (wire := page.get_by_role("link", name="18,000.00", exact=True)).click()
    expect(page.locator("#verdict")).to_be_hidden()
    expect(page.locator("rect.marked")).to_be_in_viewport()
    page.get_by_role("link", name="Close").click()
    expect(wire).to_be_in_viewport()
    expect(wire).to_be_focused()
