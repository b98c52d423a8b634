from analysts import ToolContext
from router import Router
from tests.teams import cast, write_team
from threads.testing import call


def make(context: ToolContext) -> str:
    """Make a page."""
    context.files.write("out/a b.html", "<p>Hello.")
    return "Made."


def test_a_file_that_a_tool_made_is_listed_and_downloaded(serve, tmp_path):
    team, model = write_team(tmp_path / "t", solo="tools: [make]"), cast(solo=[call("make"), "OK"])
    Router.load(team, model=model, tools=[make]).analyze(text="Go.", case="key")
    api = serve()
    (file,) = api.get("/cases/key").json()["files"]
    reply = api.get("/cases/key/file", params={"name": file["name"]})
    assert (reply.text, reply.headers["content-type"]) == ("<p>Hello.", "application/octet-stream")
    assert reply.headers["content-disposition"] == "attachment; filename*=UTF-8''a%20b.html"
    assert api.get("/cases/key/file", params={"name": "other"}).status_code == 404
    assert api.get("/cases/key/file").status_code == 400
