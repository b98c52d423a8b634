"""Files on their way to a case: over HTTP, and as they are dropped and picked in Chromium."""

import threading

import pytest
from playwright.sync_api import expect

from analysts.documents import read_bytes
from analysts.documents.pacing import report_page
from router.desk import intake, uploads
from tests.router.desk.people import Person
from tests.router.desk.scripted import TWO_BORROWERS, auditing_team, auditor
from tests.router.server.serving import until

TORN, OLD = ("torn.pdf", b"%PDF-1.7 torn"), ("old.doc", b"\xd0\xcf\x11\xe0 old")
A, B = ("a.txt", b"Total 1.00"), ("b.txt", b"Total 2.00")


def sent(*files):
    return [("files", file) for file in files]


def names(server):
    """The documents of each case, oldest first."""
    cases = reversed(server.cases.list())
    return [[each.name for each in server.cases.get(case.id).documents] for case in cases]


@pytest.fixture
def server(open_desk, tmp_path):
    server = open_desk(auditor(), auditing_team(tmp_path))
    server.ada = Person(server)
    return server


@pytest.fixture
def scanner(monkeypatch):
    """Reading stays at page 2 of 9 until this is set, as OCR would for a while."""
    done = threading.Event()

    def slowly(name, data):
        report_page(2, 9)
        done.wait(60)
        report_page(9, 9)
        return read_bytes(name, data)

    monkeypatch.setattr(uploads, "read_bytes", slowly)
    monkeypatch.setattr(intake, "PATIENCE_SECONDS", 0)
    yield done
    done.set()


def test_a_slow_upload_is_in_the_queue_at_once_and_makes_one_case(server, scanner):
    ada = server.ada
    form = ada.get("/new")
    first = ada.send(form, "/new", files=sent(A), name="Specimen")
    until(lambda: "Specimen Reading page 2 of 9" in ada.get("/").text)
    assert "a.txt Reading page 2 of 9" in ada.get(f"{first.path}/live").text
    edited = ada.send(form, "/new", files=sent(A, B), goal="Is it right?")
    anew = ada.send(ada.get("/new"), "/new", files=sent(A))
    for again in (edited, anew):
        assert again.path == first.path and "taken only once" in again.text
    scanner.set()
    case = ada.settled(first)
    assert ada.send(form, "/new", files=sent(A)).path == case.path
    assert (names(server), case.soup.h1.text) == ([["a.txt"]], "Specimen")
    assert "Arriving" not in ada.get("/").text


def test_an_old_form_with_another_customer_s_files_makes_another_case(server):
    form = server.ada.get("/new")
    for file in (A, B):
        server.ada.settled(server.ada.send(form, "/new", files=sent(file)))
    assert names(server) == [["a.txt"], ["b.txt"]]


def test_a_reading_that_is_stopped_makes_no_case(server, scanner):
    page = server.ada.send(server.ada.get("/new"), "/new", files=sent(A))
    assert "No cases yet" in server.ada.send(page, "/uploads/").text
    scanner.set()
    server.ada.start("audit", files=sent(B))
    assert names(server) == [["b.txt"]]
    assert "no longer here" in server.ada.get(page.path).text


def test_every_bad_file_is_named_and_the_good_ones_are_kept(server):
    ada = server.ada
    page = ada.start("audit", files=sent(A, TORN, B, OLD), goal="Is it right?")
    assert "Cannot read torn.pdf" in page.text and "Cannot read old.doc" in page.text
    assert page.soup.select_one("[name=goal]")["value"] == "Is it right?"
    assert "Not taken in" in ada.get("/").text and names(server) == []
    page.soup.select("#kept input")[1].decompose()
    ada.settled(ada.send(page, "/new", files=sent(("torn.txt", b"Mended"))))
    assert names(server) == [["a.txt", "torn.txt"]]
    assert "Not taken in" not in ada.get("/").text


def test_kept_files_that_are_gone_do_not_make_a_case_without_them(server):
    page = server.ada.start("audit", files=sent(A, TORN))
    server.ada.send(page, "/uploads/")
    page = server.ada.send(page, "/new", files=sent(B))
    assert (page.status, "are gone" in page.text, names(server)) == (400, True, [])


def test_a_copy_and_a_system_s_own_files_are_left_out(server):
    server.ada.start("audit", files=sent(A, ("copy.txt", A[1]), (".DS_Store", b"\0\1"), B))
    assert names(server) == [["a.txt", "b.txt"]]


def test_only_so_much_is_held_unread(server, monkeypatch):
    monkeypatch.setattr(uploads, "MOST_HELD_BYTES", 30)
    held = server.ada.start("audit", files=sent(A, TORN))
    assert "as many unread files as it can" in server.ada.start("audit", files=sent(B)).text
    server.ada.send(held, "/uploads/")
    assert server.ada.start("audit", files=sent(B)).path.startswith("/cases/")


@pytest.mark.parametrize(
    ("sample", "name"), [("yes", "overstated income"), ("loans/two_borrowers", "two borrowers")]
)
def test_a_sample_stands_alone_and_is_marked(open_desk, sample, name):
    server = open_desk("none", "loans")
    ada = Person(server)
    page = ada.start("loans", files=sent(A), text="A customer's words.", sample=sample)
    assert page.soup.h1.text == f"Sample: {name}" and "made-up documents" in page.text
    assert not {"a.txt", "text"} & set(names(server)[0])
    assert "made-up" not in ada.start("loans", files=sent(A)).text
    assert "made-up" in ada.start("loans", files=sent(("x.pdf", TWO_BORROWERS.read_bytes()))).text


def drop(page, *paths):
    """As the system does, with real files and folders."""
    devtools = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 200, "data": data})


def test_the_list_that_is_shown_is_the_list_that_is_sent(server, new_page, tmp_path):
    (folder := tmp_path / "file" / "more").mkdir(parents=True)
    contents = {"a": "1", "copy": "1", "b": "2", "other": "3", "file/p10": "4", "file/p2": "5"}
    for name, text in (contents | {"file/more/c": "6", "file/.hidden": "7"}).items():
        (tmp_path / f"{name}.txt").write_text(f"Total {text}.00")
    page = new_page()
    listed = page.locator("ul.files li > :first-child")
    page.goto(f"{server.link}&next=/new")
    for name in ("a", "a", "copy"):
        drop(page, tmp_path / f"{name}.txt")
    expect(page.locator("#left-out")).to_contain_text("copy.txt is a copy of a.txt")
    page.locator("[type=file]").set_input_files(tmp_path / "b.txt")
    drop(page, folder.parent)
    expect(listed).to_have_text(["a.txt", "b.txt", "c.txt", "p2.txt", "p10.txt"])
    page.get_by_role("button", name="Remove b.txt").click()
    page.get_by_role("button", name="Start the case").click()
    expect(page.locator("#verdict")).to_be_visible()

    page.go_back()
    expect(page.get_by_role("heading", name="New case")).to_be_visible()
    drop(page, tmp_path / "other.txt")
    expect(listed).to_have_text(["other.txt"])
    page.get_by_role("button", name="Start the case").click()
    expect(page.locator("#verdict")).to_be_visible()
    assert names(server) == [["a.txt", "c.txt", "p2.txt", "p10.txt"], ["other.txt"]]


def test_a_file_that_is_picked_before_the_script_has_come_is_kept(server, new_page):
    page, held = new_page(), []
    page.goto(server.link)
    page.route("**/desk.js", lambda route: held.append(route))
    with page.expect_request("**/desk.js"):
        page.goto(f"{server.url}/new", wait_until="commit")
    picker = page.locator("[type=file]")
    picker.set_input_files({"name": A[0], "mimeType": "text/plain", "buffer": A[1]})
    until(lambda: page.title() and held)  # Playwright hears of a route only during a call.
    held[0].continue_()
    page.unroute("**/desk.js")
    expect(page.locator("ul.files li > :first-child")).to_have_text(["a.txt"])
    page.get_by_role("button", name="Start the case").click()
    expect(page.locator("#verdict")).to_be_visible()
    assert names(server) == [["a.txt"]]
