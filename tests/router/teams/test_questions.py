"""The teams `sql` and `docqa`, end to end."""

import re
import sqlite3
from contextlib import closing

import pytest

from tests.teams import outputs, seen
from threads.errors import InputError
from threads.testing import call


def junior(request):
    """Sums the first integer column by the second column, of the first table."""
    match outputs(request):
        case []:
            return call("list_tables")
        case [tables]:
            return call("table_schema", table=re.search(r"Tables: (\w+)", tables)[1])
        case [_, schema]:
            group = re.findall(r"^  (\w+) ", schema, re.MULTILINE)[1]
            amount = re.search(r"(\w+) INTEGER", schema)[1]
            table = schema.split()[0]
            return f"`SELECT {group}, sum({amount}) FROM {table} GROUP BY 1 ORDER BY 2 DESC`"


def senior(request):
    query = re.search("`(.*)`", seen(request))[1]
    match outputs(request):
        case []:
            return call("check_query", query=query)
        case [verdict] if "is valid" in verdict:
            return call("run_query", query=query)
        case [*_, last]:
            return last


def lead(request):
    return outputs(request)[-1].splitlines()[2]


SQL = {"junior": junior, "senior": senior, "lead": lead}


@pytest.fixture
def fleet(tmp_path):
    path = tmp_path / "fleet.db"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "CREATE TABLE trips (day TEXT, van TEXT, miles INTEGER);"
            "INSERT INTO trips VALUES ('a', 'red', 50), ('b', 'blue', 30), ('c', 'blue', 40);"
        )
    return path


def test_the_sample_is_answered_from_its_csv_file(play):
    router, model = play("sql", SQL)
    result = router.analyze(router.team.sample())
    assert (result.status, result.answer) == ("completed", "mug,18")
    (query,) = result.queries
    assert query.sql.startswith("SELECT product, sum(") and query.rows[0] == ["mug", "18"]
    assert "| mug | 18 |" in router.cases.export(result.case_id)
    assert "<td>mug</td><td>18</td>" in router.cases.export(result.case_id, "html")
    assert "Which product sold the most" in seen(model.asked_of("junior")[0])


@pytest.mark.parametrize("given", ["goal", "text"])
def test_a_database_is_questioned_by_analysts_with_separate_histories(play, fleet, given):
    router, model = play("sql", SQL, settings={"database": f"sqlite:///{fleet}"})
    history = [{"role": "user", "content": "Good morning."}]
    result = router.analyze(**{given: "Which van went furthest?"}, history=history)
    assert (result.status, result.answer) == ("completed", "blue,70")
    assert len({result.main_thread_id, *(each.thread_id for each in result.delegations)}) == 3
    told = seen(model.asked_of("senior")[0])
    assert "Which van went furthest?" in told
    assert "Tables:" not in told and "Good morning." not in told


@pytest.mark.parametrize("draft", ["SELECT colour FROM trips", "DELETE FROM trips"])
def test_a_bad_draft_is_caught_by_the_database(play, fleet, draft):
    before = fleet.read_bytes()
    scripts = SQL | {
        "junior": lambda request: f"`{draft}`" if len(outputs(request)) > 1 else junior(request),
        "lead": lambda request: "None ran.",
    }
    router, _ = play("sql", scripts, settings={"database": str(fleet)})
    result = router.analyze(goal="Tidy up.")
    assert result.delegations[1].answer.startswith("Error:")
    assert result.status == "incomplete" and "run_query" in result.problems[0]
    assert fleet.read_bytes() == before


def test_a_missing_database_is_reported_before_any_call(play, tmp_path):
    router, model = play("sql", SQL, settings={"database": str(tmp_path / "gone.db")})
    with pytest.raises(InputError, match="Cannot open the database"):
        router.analyze(goal="How many?")
    assert not model.requests


def librarian(word, misquote=str):
    def script(request):
        if not outputs(request):
            return call("file_search", query=word)
        before, _, after = outputs(request)[0].partition(word)
        place = re.findall(r"\[.*\]", before)[-1]
        line = word + after.splitlines()[0]
        return f'"{misquote(line)}" {place}'

    return {"librarian": script}


def test_a_true_citation_passes(play):
    router, _ = play("docqa", librarian("Bonfires"), settings={"search": "words"})
    result = router.analyze(router.team.sample())
    assert (result.status, result.flags) == ("completed", [])
    assert "October to March" in result.answer and "[rules.txt, p. 1]" in result.answer


def test_a_false_citation_sends_the_case_to_a_person(play):
    script = librarian("Bonfires", lambda line: line.replace("March", "May"))
    router, _ = play("docqa", script, settings={"search": "words"})
    result = router.analyze(router.team.sample())
    assert result.status == "needs_review"
    assert "October to May" in result.flags[0]


def test_documents_far_larger_than_the_window_cost_two_calls(play, tmp_path):
    lines = [f"Clause {n} concerns the upkeep of fence number {n}." for n in range(4000)]
    lines[2500] = "The orchard closes at noon."
    (tmp_path / "lease.txt").write_text("\n\n".join(lines))
    router, model = play("docqa", librarian("The orchard"), settings={"search": "words"})
    model.context_window = 8192
    result = router.analyze(tmp_path / "lease.txt", goal="When does the orchard close?")
    assert result.answer == '"The orchard closes at noon." [lease.txt, p. 1]'
    assert (result.status, len(model.requests)) == ("completed", 2)
