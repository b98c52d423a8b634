"""Cases' names, the search, the queue and its totals, on both databases."""

import asyncio
import gzip
import random
import sqlite3
import unicodedata
from contextlib import closing
from datetime import date, datetime
from pathlib import Path

import pytest

from analysts.documents import read_bytes
from personas import PersonaError
from router import Cases, Router, run_batch
from router.cases import index
from router.cases.listing import CaseFilter
from tests.router.packets import lenders, packet
from tests.teams import write_team
from threads.errors import ConflictError, InputError
from threads.store import schema
from threads.store.database import Database
from threads.testing import ScriptedModel


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return Database(request.getfixturevalue("postgres") if request.param == "postgres" else None)


def stored(database, rows):
    """Bare rows, as they were before there were listings."""
    plain = {"key": None, "fingerprint": "", "team": "loans", "status": "completed", "body": "{}"}
    rows = [{"id": f"case_{n:04}", "created_at": 0, **plain, **row} for n, row in enumerate(rows)]
    asyncio.run(database.write(lambda tx: tx.insert(schema.cases, *rows)))
    return Cases(database)


@pytest.fixture
def cases(database):
    """Sixty cases, three a day from March 1. Every tenth waits for a person."""
    rows = (
        {
            "team": ("loans", "claims")[n % 2],
            "title": f"File {n} of 100%" if n == 7 else f"File {n}",
            "status": "completed" if n % 10 else "needs_review",
            "created_at": int(datetime(2026, 3, 1 + n // 3, (0, 12, 23)[n % 3]).timestamp()),
        }
        for n in range(60)
    )
    return stored(database, rows)


@pytest.fixture
def reader(database, tmp_path):
    team = write_team(tmp_path / "solo", reader="review: always")
    return Router.load(team, model=ScriptedModel(*["Read."] * 9), database=database)


def numbers(queue):
    return [int(case.id[5:]) for case in queue.cases]


def found(cases, search):
    return [case.name for case in cases.list(search=search)]


def test_cases_that_wait_come_first_and_each_case_is_on_one_page(cases):
    listed = [n for page in (1, 2, 3) for n in numbers(cases.queue(page=page))]
    assert listed == [50, 40, 30, 20, 10, 0, *(n for n in range(59, 0, -1) if n % 10)]
    assert (cases.queue(page=99).page, cases.queue(page=-1).page) == (3, 1)


def test_filters_combine_and_the_counts_follow_them(cases):
    days = {"since": date(2026, 3, 4), "until": date(2026, 3, 5)}
    assert numbers(cases.queue(CaseFilter(**days))) == [10, 14, 13, 12, 11, 9]
    queue = cases.queue(CaseFilter(**days, team="loans", status="completed"))
    assert (numbers(queue), queue.total) == ([14, 12], 2)
    assert (queue.counts, queue.teams) == ({"completed": 2, "needs_review": 1}, ["claims", "loans"])


def test_a_filter_of_teams_hides_the_others_everywhere(cases):
    queue = cases.queue(seen := CaseFilter(teams=("claims",)))
    assert (queue.total, queue.teams, queue.stages) == (30, ["claims"], {"done": 30})
    assert (cases.totals(seen).cases, cases.queue(seen.but(team="loans")).total) == (30, 0)
    assert cases.list(teams=[]) == []


@pytest.mark.parametrize("search", ["%", "100% FILE", "case_0007", "of\0"])
def test_a_search_takes_each_word_literally(cases, search):
    assert numbers(cases.queue(CaseFilter(search=search))) == [7]


def test_a_search_ignores_letter_case_accents_and_the_shape_of_marks(database):
    spellings = {
        "MÜLLER": ["Müller", "muller", "Mu\u0308ller", "Mueller"],
        "O’Connor": ["O'Connor", "oconnor", "O´CONNOR"],
        "Søren Łukasz Strauß": ["soren lukasz", "STRAUSS"],
        "FH–2026–0193": ["fh-2026-0193", "0193", "ＦＨ 2026"],
        "Ærø İpek ΟΔΥΣΣΕΥΣ": ["aero ipek", "οδυσσεύς"],
        "王小明": ["小明"],
    }
    cases = stored(database, ({"title": name} for name in spellings))
    for name, searches in spellings.items():
        assert [found(cases, each) for each in searches] == [[name]] * len(searches)
    assert found(cases, "'") == found(cases, "_") == found(cases, "\ud800" * 10**5) == []


def test_any_name_is_found_first_however_it_is_cased_or_composed(database):
    dice = random.Random(7)
    names = [f"{''.join(dice.choices('aäÅéñçßøŽ’- %_/', k=6))}x{n}" for n in range(40)]
    cases = stored(database, ({"title": name} for name in names))
    for name in names:
        typed = unicodedata.normalize(dice.choice(["NFC", "NFD"]), name.upper())
        assert found(cases, typed)[0] == name


def test_an_exact_match_comes_first_however_old_it_is(database):
    names = ["Lee", "Lee, LN-1", "Leeson, LN-10", "Ashlee, LN-100"]
    cases = stored(database, ({"title": name} for name in names))
    assert found(cases, "lee") == ["Lee", "Lee, LN-1", "Ashlee, LN-100", "Leeson, LN-10"]
    assert cases.queue(CaseFilter(search="ln-1")).cases[0].name == "Lee, LN-1"


def test_digits_do_not_match_inside_ids_and_an_id_is_still_found(reader):
    key = "batch-0193c0ffee0193c0ffee0193-1"
    id = reader.analyze(text="Hello.", case=key).case_id
    for search in (id[5:9], id[-6:], "0193", "case", "batch"):
        assert found(reader.cases, search) == []
    for search in (id, id[:9].upper(), id[5:], key):
        assert found(reader.cases, search) == ["Hello."]


def test_a_case_is_named_by_its_people_and_number_and_follows_a_correction(database):
    router = Router.load("loans", model="none", database=database)
    folder = next(path for path in router.team.samples().values() if path.is_dir())
    case, cases = router.analyze(folder).case_id, router.cases
    for search in ("marlow", "Specimen, FH-2026-0193", "pay_statement", "APPRAISAL.TXT"):
        assert found(cases, search) == ["Specimen, FH-2026-0193"]
    cases.correct(case, {"loan_id": "FH-2026-0777"}, by="Ada", reason="Reissued.")
    assert found(cases, "0777") == ["Specimen, FH-2026-0777"]


@pytest.mark.parametrize(
    ("name", "surname"),
    [
        ("Specimen, Marlow T.", "Specimen"),
        ("Dr. Ada Sample, Jr.", "Sample"),
        ("Jan van der Berg", "van der Berg"),
        ("Sample Holdings, LLC", "Sample Holdings, LLC"),
        ("Cher", "Cher"),
    ],
)
def test_a_surname_is_taken_as_it_is_written(name, surname):
    assert index.surname(name) == surname


def test_a_team_has_its_own_template_which_is_checked(tmp_path):
    team = lenders(tmp_path)
    entry = Router.load(team, model="none").team.entry.matter.path
    text = entry.read_text()
    entry.write_text(text.replace("---\n", '---\ncase_name: "File of {people} ({number})"\n', 1))
    router = Router.load(team, model="none")
    result = router.analyze(packet())
    assert router.cases.summary(result.case_id).name == f"File of {result.people[0]}"
    entry.write_text(text.replace("---\n", '---\ncase_name: "{peple}"\n', 1))
    with pytest.raises(PersonaError, match=r"md:2: .*\{peple\}.*people"):
        Router.load(team, model="none")


def test_a_typed_name_wins_until_it_is_cleared(reader):
    files, cases = read_bytes("Brief.txt", b"Hello."), reader.cases
    case = reader.analyze(files, name="  The\nfirst ").case_id
    assert cases.summary(case).name == "The first"
    cases.rename(case, "The second")
    cases.sign_off(case, "approved", by="Ada")
    assert (found(cases, "second brief"), found(cases, "first")) == (["The second"], [])
    assert cases.rename(case, " ").name == "The first"
    with pytest.raises(InputError, match="at most 200"):
        cases.rename(case, "x" * 201)


def test_a_batch_names_cases_by_folder_or_row_id(tmp_path):
    router = Router.load(write_team(tmp_path / "t", ann=""), model=ScriptedModel(*["Read."] * 3))
    (folder := tmp_path / "in" / "LN 17").mkdir(parents=True)
    (folder / "a.txt").write_text("One.")
    (tmp_path / "rows.csv").write_text("id,text\nR-9,Two.\n,Three.\n")
    run_batch(router, tmp_path / "in", out=tmp_path / "a.jsonl")
    run_batch(router, tmp_path / "rows.csv", out=tmp_path / "b.jsonl")
    assert {case.name for case in router.cases.list()} == {"LN 17", "R-9", "Three."}


def test_cases_that_the_release_stored_get_names_too(tmp_path):
    dump = Path(__file__).parents[1] / "release" / "database.sql.gz"
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript(gzip.decompress(dump.read_bytes()).decode())
    cases = Cases(tmp_path / "old.db")
    assert found(cases, "marlow 0193") == ["Specimen, FH-2026-0193"] * 2
    assert cases.summary("claims-finished").name == "Placeholder"
    stages = [cases.summary(f"loans-{key}").stage for key in ("finished", "interrupted")]
    assert stages == ["decided", "to_review"]


def test_a_case_is_taken_once_and_that_is_no_new_revision(reader):
    cases, result = reader.cases, reader.analyze(text="One.")
    reader.analyze(text="Two.")
    assert cases.assign(result.case_id, "Ada", expected="").assignee == "Ada"
    with pytest.raises(ConflictError, match="Ada has this case"):
        cases.assign(result.case_id, "Bo", expected="")
    queue = cases.queue(CaseFilter(assignee="", awaiting=True), me="Ada")
    assert ([case.name for case in queue.cases], queue.mine, queue.unassigned) == (["Two."], 1, 1)
    cases.sign_off(result.case_id, "rejected", by="Ada", reason="No.", revision=result.revision)
    queue = cases.queue(CaseFilter(stage="decided"), me="Ada")
    assert (queue.mine, queue.stages) == (0, {"decided": 1, "to_review": 1})
    assert (queue.cases[0].decision, queue.cases[0].decided_by) == ("rejected", "Ada")


def test_next_goes_down_the_queue_and_round(cases):
    def after(case, **wanted):
        next = asyncio.run(cases.next_async(CaseFilter(**wanted), after=f"case_{case:04}"))
        return next and int(next.id[5:])

    assert [after(50), after(41), after(0), after(50, search="File 50")] == [40, 40, 50, None]


def test_a_case_that_nobody_drives_or_that_fell_short_awaits_a_person(database):
    statuses = ("running", "incomplete", "failed", "completed")
    cases = stored(database, ({"title": each, "status": each} for each in statuses))
    queue = cases.queue(CaseFilter(stage="to_review"))
    assert [case.status for case in queue.cases] == ["failed", "incomplete", "interrupted"]


def test_totals_count_outcomes_times_and_corrected_fields(database, tmp_path):
    router = Router.load(lenders(tmp_path), model="none", database=database)
    cases, ids = router.cases, [router.analyze(packet(), case=key).case_id for key in "abc"]
    for id, stub in zip(ids, (1, 2), strict=False):
        cases.correct(id, {f"pay_stub[{stub}].gross_pay": "2,500"}, by="Ada", reason="Reissued.")
    cases.sign_off(ids[0], "approved", by="Ada", reason="Seen.")
    cases.sign_off(ids[1], "rejected", by="Ada", reason="No.")
    totals = cases.totals()
    assert (totals.cases, totals.outcomes["approved"], totals.outcomes["rejected"]) == (3, 1, 1)
    assert totals.corrected == {"pay_stub.gross_pay": 2}
    took = sorted(c.decided_at - c.created_at for c in cases.list() if c.decision)
    assert [totals.median_seconds, totals.p90_seconds] == took
    cases.delete(ids[0])
    assert cases.totals().corrected == {"pay_stub.gross_pay": 1}
