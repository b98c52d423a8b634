"""The desk in Chromium, with a scripted model."""

import io
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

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

expect.set_options(timeout=30_000)


@pytest.fixture
def new_page(browser):
    """Afterwards, no page may have had a script error or a breach of its security policy."""
    contexts, faults = [], []

    def new_page(**options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said))
        return page

    yield new_page
    for context in contexts:
        context.close()
    assert faults == []


def row(page, section, name):
    return page.locator(f"#{section} dl > div", has_text=name)


def correct(page, value, reason="Misprinted."):
    form = page.locator("form", has=page.get_by_label("New value"))
    for label, typed in (("New value", value), ("Your name", "Ada"), ("Reason", reason)):
        form.get_by_label(label).fill(typed)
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
    expect(page.locator("#people")).to_contain_text("Avery Placeholder, Rowan Exemplar")
    expect(page.locator("#verdict")).to_contain_text("amount 18,000.00")
    url = page.url

    page.locator("summary", has_text="Bank statement 1").click()
    expect(page.get_by_text("Transactions: 13 rows")).to_be_visible()
    expect(page.get_by_role("link", name="Check 1041")).to_be_hidden()
    page.locator("summary", has_text="Bank statement 4").click()
    page.get_by_role("link", name="18,000.00", exact=True).click()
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


def test_dropped_files_join_the_chosen_ones(open_desk, new_page, tmp_path):
    server, page = open_desk(auditor(), auditing_team(tmp_path)), new_page()
    page.goto(server.link)
    page.goto(f"{server.url}/new")
    page.locator("[type=file]").set_input_files(PACKET / "appraisal.txt")
    dropped = page.evaluate_handle(
        "() => { const d = new DataTransfer(); d.items.add(new File(['Hi'], 'b.txt')); return d }"
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": dropped})
    page.get_by_role("button", name="Start the case").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("appraisal.txt, b.txt")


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
