"""What tools made, in the desk. A model's file must never run as a page."""

import io

import pytest
from PIL import Image

from analysts import ToolContext
from router import Router
from tests.router.desk.people import Person
from tests.sandboxes import picture
from tests.teams import cast, write_team
from threads.testing import call

SCRIPT = "<script>document.title = 'ran'</script>"
FILES = {
    "out/Größe #1.png": picture(30, 20) + SCRIPT.encode(),
    "page.html": SCRIPT.encode(),
    "drawing.svg": f"<svg xmlns='http://www.w3.org/2000/svg'>{SCRIPT}</svg>".encode(),
}


def make(context: ToolContext) -> str:
    """Make the files."""
    for name, data in FILES.items():
        context.files.write(name, data)
    return "Made."


@pytest.fixture
def server(open_desk, tmp_path):
    team = write_team(tmp_path / "t", solo="tools: [make, run_query]")
    model = cast(solo=[call("make"), call("run_query", query="SELECT * FROM n"), "Done."])
    result = Router.load(team, model=model, tools=[make]).analyze(("n.csv", b"n\n<b>3</b>\n"))
    server = open_desk("none", "poetry")
    server.path = f"/cases/{result.case_id}"
    return server


def test_each_file_is_a_download_and_a_picture_is_shown_as_a_fresh_copy(server):
    person = Person(server)
    page = person.get(server.path).soup
    assert page.select_one("#queries td").text == "<b>3</b>"
    links = {link.text: person.http.get(link["href"]) for link in page.select("#made a")}
    assert {name: reply.content for name, reply in links.items()} == FILES
    for reply in links.values():
        assert reply.headers["content-type"] == "application/octet-stream"
        assert reply.headers["content-disposition"].startswith("attachment;")
    (image,) = page.select("#made img")
    shown = person.http.get(image["src"]).content
    assert Image.open(io.BytesIO(shown)).size == (30, 20) and b"script" not in shown
    for end in ("/pictures/drawing.svg", "/files/other.txt"):
        assert person.get(server.path + end).status == 404


def test_a_browser_shows_the_picture_and_saves_the_page_unopened(server, new_page):
    page = new_page()
    page.goto(server.link)
    page.goto(server.url + server.path)
    assert page.locator("#made img").evaluate("image => image.naturalWidth") == 30
    with page.expect_download() as download:
        page.get_by_role("link", name="page.html").click()
    assert download.value.suggested_filename == "page.html" and page.title() != "ran"
