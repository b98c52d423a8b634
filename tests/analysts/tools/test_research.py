import asyncio

import httpx
import httpx2
import pytest

from analysts.tools.catalog import built_in
from analysts.tools.context import ToolError
from analysts.tools.links import record_links, unknown_links
from threads.errors import InputError

BRAVE = "https://api.search.brave.com/res/v1/web/search"
WIKIPEDIA = "https://en.wikipedia.org/w/api.php"
KEY = "BSA-secret-key"


@pytest.fixture
def waits(monkeypatch):
    asked, sleep = [], asyncio.sleep

    async def record(seconds):
        if seconds:
            asked.append(seconds)
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", record)
    return asked


@pytest.fixture
def brave(httpx2_mock, monkeypatch, waits):
    monkeypatch.setenv("BRAVE_API_KEY", KEY)
    return httpx2_mock.get(BRAVE)


def quota(remaining, reset="1, 1419704", limit="1, 15000"):
    figures = {"Limit": limit, "Remaining": remaining, "Reset": reset}
    return {f"X-RateLimit-{name}": value for name, value in figures.items()}


def results(request):
    term = request.url.params["q"]
    web = {"url": f"https://web.example/{term}", "title": "Tom &amp; <strong>Jerry</strong>"}
    news = {"url": f"https://news.example/{term}", "title": "Latest", "age": "2 days ago"}
    return httpx.Response(200, json={"web": {"results": [web]}, "news": {"results": [news]}})


async def test_every_term_is_searched_for_web_and_news(call, brave):
    brave.mock(side_effect=results)
    output = await call("web_search", terms=["tides", "moon", "tides"], freshness="week")
    sent = [each.request for each in brave.calls]
    assert [request.url.params["q"] for request in sent] == ["tides", "moon"]
    assert {request.url.params["freshness"] for request in sent} == {"pw"}
    assert sent[0].headers["X-Subscription-Token"] == KEY
    assert "Tom & Jerry (web)\n  https://web.example/tides" in output
    assert "Latest (news, 2 days ago)\n  https://news.example/moon" in output


async def test_concurrent_searches_keep_each_others_links(call, brave, context):
    brave.mock(side_effect=results)
    await asyncio.gather(call("web_search", terms=["a"]), call("web_search", terms=["b"]))
    text = "https://web.example/a https://news.example/b https://web.example/c"
    assert unknown_links(context.state, text) == ["https://web.example/c"]


@pytest.mark.parametrize("body", [{}, {"web": None}, {"web": {"results": []}}])
async def test_an_empty_reply_is_no_error(call, brave, body):
    brave.respond(json={"type": "search", **body})
    assert await call("web_search", terms=["zxqv"]) == "Results for 'zxqv': none."
    assert "freshness" not in brave.calls.last.request.url.params


@pytest.mark.parametrize(
    ("headers", "expected"),
    [(quota("0, 900"), [1]), (quota("4, 900"), []), (quota("0, 0", limit="1, 0"), [1])],
)
async def test_searches_are_paced_by_the_rate_headers(call, brave, waits, headers, expected):
    brave.respond(json={}, headers=headers)
    await call("web_search", terms=["a", "b"])
    assert waits == expected


async def test_a_rate_limit_is_waited_out(call, brave, waits):
    limited = httpx.Response(429, headers=quota("0, 900", reset="7, 1419704"))
    brave.mock(side_effect=[limited, httpx.Response(200, json={})])
    assert "none" in await call("web_search", terms=["a"])
    assert 7 <= sum(waits) < 60


async def test_a_spent_month_is_reported_and_earlier_results_are_kept(call, brave, waits):
    spent = httpx.Response(429, headers=quota("1, 0"))
    brave.mock(side_effect=lambda r: results(r) if r.url.params["q"] == "a" else spent)
    output = await call("web_search", terms=["a", "b"])
    assert "https://web.example/a" in output
    assert "'b' failed" in output and "1,419,704 seconds" in output
    assert (brave.call_count, waits) == (2, [])


async def test_a_refused_key_is_neither_retried_nor_repeated(call, brave):
    brave.respond(422, json={"error": {"code": "SUBSCRIPTION_TOKEN_INVALID", "detail": KEY}})
    with pytest.raises(ToolError, match="BRAVE_API_KEY") as refused:
        await call("web_search", terms=["a"])
    assert KEY not in str(refused.value)
    assert brave.call_count == 1


@pytest.mark.httpx2(assert_all_called=False)
async def test_a_term_that_brave_would_refuse_is_not_sent(call, brave):
    with pytest.raises(ToolError, match="50 words"):
        await call("web_search", terms=["a " * 51])
    assert not brave.called


async def test_long_results_are_cut_whole_and_every_term_keeps_some(call, brave):
    many = {"results": [{"url": "https://web.example/x", "description": "word " * 200}] * 9}
    brave.respond(json={"web": many, "news": many})
    output = await call("web_search", terms=list("abcdefghij"))
    assert len(output) < 17_000
    assert output.count("[cut: ") == output.count("Results for") == 10


def test_a_missing_key_is_found_by_the_check(monkeypatch):
    monkeypatch.delenv("BRAVE_API_KEY", raising=False)
    with pytest.raises(InputError, match="BRAVE_API_KEY"):
        built_in("web_search").check({})


async def test_wikipedia_gives_ranked_extracts_and_names_itself(call, httpx2_mock, context):
    pages = [
        {
            "title": name,
            "index": index,
            "extract": f"On {name}.",
            "fullurl": f"https://w.example/{name}",
        }
        for name, index in (("Second", 2), ("First", 1))
    ]
    route = httpx2_mock.get(WIKIPEDIA).respond(json={"query": {"pages": pages}})
    output = await call("wikipedia", {"settings": {"contact": "me@example.org"}}, query="a & b")
    assert output.startswith("First\nhttps://w.example/First\nOn First.\n\nSecond")
    request = route.calls.last.request
    assert request.url.params["gsrsearch"] == "a & b"
    assert request.headers["User-Agent"].startswith("routedesk/")
    assert "me@example.org" in request.headers["User-Agent"]
    assert unknown_links(context.state, "https://w.example/Second") == []


async def test_wikipedia_warns_until_it_has_a_contact(call, httpx2_mock, monkeypatch, caplog):
    tool = built_in("wikipedia")
    tool.check({})
    assert "ROUTEDESK_CONTACT" in caplog.text
    caplog.clear()
    monkeypatch.setenv("ROUTEDESK_CONTACT", "https://example.org/me")
    tool.check({})
    route = httpx2_mock.get(WIKIPEDIA).respond(json={})
    await call("wikipedia", query="tides")
    assert "(https://example.org/me; " in route.calls.last.request.headers["User-Agent"]
    assert "ROUTEDESK_CONTACT" not in caplog.text


async def test_wikipedia_retries_what_may_pass(call, httpx2_mock, waits):
    httpx2_mock.get(WIKIPEDIA).mock(
        side_effect=[
            httpx2.ConnectError("down"),
            httpx.Response(200, json={"error": {"code": "ratelimited"}}),
            httpx.Response(200, json={"batchcomplete": True}),
        ]
    )
    assert "No article matches" in await call("wikipedia", query="zxqv")


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ({"json": {"error": {"code": "badvalue", "info": "Bad syntax."}}}, "Bad syntax"),
        ({"text": "<html>Sign in</html>"}, "cannot be read"),
        ({"status_code": 403}, "HTTP 403.*ROUTEDESK_CONTACT"),
    ],
)
async def test_a_wikipedia_fault_reaches_the_model(call, httpx2_mock, reply, message):
    route = httpx2_mock.get(WIKIPEDIA).respond(**reply)
    with pytest.raises(ToolError, match=message):
        await call("wikipedia", query="tides")
    assert route.call_count == 1


@pytest.mark.parametrize(
    "form",
    [
        "[a]({})",
        "<{}>",
        "See {}.",
        "({})",
        "[a][1]\n\n[1]: {}",
        '<a href="{}">a</a>',
        "![a]({}#top)",
    ],
)
@pytest.mark.parametrize("path", ["Caf%C3%A9_(film)", "Apple_Inc.", "q?a=1&b=2"])
async def test_a_link_is_recognised_however_markdown_spells_it(context, form, path):
    await record_links(context.state, [f"https://a.example/{path}"])
    assert unknown_links(context.state, form.format(f"https://a.example/{path}")) == []
    assert len(unknown_links(context.state, form.format(f"https://b.example/{path}"))) == 1


@pytest.fixture
def write(call, tmp_path):
    async def write(markdown, title="Tides", **given):
        given["settings"] = {"output": str(tmp_path / "out")}
        return await call("write_report", given, title=title, markdown=markdown)

    return write


async def test_an_invented_link_is_flagged_until_it_is_corrected(write, context, tmp_path):
    await record_links(context.state, ["https://a.example/"])
    output = await write("[a](https://a.example) and [b](https://b.example/x)")
    report = tmp_path / "out/report-tides.md"
    warning = "No search returned these links: `https://b.example/x`"
    assert output.endswith(warning)
    assert report.read_text().splitlines()[0].endswith(warning)
    assert context.state["flag:report:report-tides.md"].endswith(warning)

    await write("[a](https://a.example)")
    assert report.read_text().startswith("# Tides\n\n[a](https://a.example)")
    assert context.state["flag:report:report-tides.md"] is None


async def test_writing_again_makes_no_second_file(write, tmp_path):
    assert await write("High at noon.") == await write("High at noon.")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["report-tides.md"]


async def test_a_report_spares_another_cases_file_and_an_edited_one(write, context, tmp_path):
    first, second, third = (tmp_path / f"out/report-tides{n}.md" for n in ("", "-2", "-3"))
    await write("First case.", case_id="case_0", state=type(context.state)())
    await write("Second case.")
    second.write_text("Edited.")
    await write("Second case, again.")
    assert "First case." in first.read_text()
    assert second.read_text() == "Edited."
    assert "again" in third.read_text()


@pytest.mark.parametrize("title", ["../up", "a\\b\0", "", "潮" * 300, "Tides"])
async def test_no_title_or_link_leads_out_of_the_folder(write, tmp_path, title):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/report-tides.md").symlink_to(tmp_path / "elsewhere.md")
    await write("Text.", title=title)
    assert [path.parent.name for path in tmp_path.rglob("*.md") if path.is_file()] == ["out"]


def test_an_output_that_is_a_file_is_found_by_the_check(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match="it is a file"):
        built_in("write_report").check({"output": str(tmp_path / "taken/reports")})


async def test_plans_outlive_their_case_and_are_stored_once(call):
    for _ in range(2):
        assert await call("store_plan", title="Tides", plan="1. Read") == "Stored as plan 1."
    await call("store_plan", title="O'Moon", plan="1. Look")
    listed = await call("list_plans", {"case_id": "case_2"})
    assert listed.index("O'Moon") < listed.index("Plan 1: Tides")
    assert "Moon" not in await call("list_plans", containing="READ")


async def test_a_repeated_deletion_cannot_hit_a_newer_plan(call, context):
    await call("store_plan", title="Old", plan="confidential")
    await call("delete_plan", id=1)
    assert b"confidential" not in (context.data_folder / "plans.db").read_bytes()
    await call("store_plan", title="New", plan="b")
    with pytest.raises(ToolError, match="no plan 1"):
        await call("delete_plan", id=1)
    assert "New" in await call("list_plans")
