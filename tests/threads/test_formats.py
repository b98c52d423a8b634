"""What any release stored opens, whole, in this one."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from openai import OpenAI

from router import Cases, Router
from router.accounts import Accounts, AuditLog
from router.webhooks import Outbox
from tests.router.packets import figures
from tests.serving import serving
from tests.teams import POEM, cast, desk, seen
from threads.store.migrations import FORMAT
from threads.store.schema import version
from threads.testing import ScriptedModel


@pytest.fixture(params=range(1, FORMAT + 1))
def old(request, tmp_path):
    dump = (Path(__file__).parent / "formats" / f"{request.param}.sql.gz").read_bytes()
    with closing(sqlite3.connect(path := tmp_path / f"{request.param}.db")) as connection:
        connection.executescript(gzip.decompress(dump).decode())
    return path


def test_a_finished_case_keeps_its_threads(old):
    cases = Cases(old)
    keys = [
        case.key
        for case in cases.list()
        if case.key not in ("files", "packet", "functions", "living", "pair")
    ]
    assert keys == ["loan", "waiting", "interrupted", "finished"]
    result = cases.get("finished")
    assert (result.status, result.usage.model_calls) == ("completed", 4)
    assert result.follow_ups[0].answer == "For its frog."
    # Before format 5, a follow-up's answer took the place of the case's.
    assert result.answer == ("For its frog." if int(old.stem) < 5 else "Ann liked it.")
    main, analyst = cases.threads("finished")
    assert POEM in analyst.lines[0].text and analyst.lines[-1].text == "A fine frog."
    assert [line.text for line in main.lines[-3:]] == ["Ann liked it.", "Why?", "For its frog."]


def test_a_reviewed_case_keeps_its_documents_findings_and_sign_off(old):
    cases = Cases(old)
    result = cases.get("loan")
    (total,) = (finding for finding in result.findings if finding.field == "income_total")
    assert (total.value, total.originals[0].value) == ("7450", "8450.00")
    assert {figure.name: figure.display for figure in result.figures}["debt_to_income"] == "33.38%"
    assert (result.status, result.sign_off.by) == ("completed", "Reviewer")
    assert cases.documents("loan")[0].data.startswith(b"%PDF")
    assert "Reissued." in cases.export("loan", "html")


@pytest.mark.parametrize("old", range(2, FORMAT + 1), indirect=True)
def test_a_packet_keeps_its_records_and_can_be_sorted_again(old):
    cases = Cases(old)
    result = cases.get("packet")
    assert [each.kind for each in result.records] == [
        "other",
        "pay_stub",
        "bank_statement",
        "other",
    ]
    assert figures(result) == {"pay": "2500", "funds": "9454.90"}
    assert result.records[2].tables["transactions"][0]["amount"].value == "-45.10"
    result = cases.correct("packet", {"page 1": "pay_stub"}, by="Reviewer", reason="Not void.")
    assert figures(result)["pay"] == "4500.00"


@pytest.mark.parametrize("old", range(3, FORMAT + 1), indirect=True)
async def test_accounts_names_and_the_log_are_kept(old):
    (case,) = await Cases(old).list_async(search="muller")
    assert (case.name, case.assignee) == ("The Müller file", "Reviewer")
    accounts = Accounts(old)
    account = await accounts.check_password_async("reviewer", "a made-up password")
    assert (account.role, account.teams) == ("reviewer", ("loans",))
    assert [token.label for token in await accounts.tokens_async()] == ["intake"]
    assert (await AuditLog(old).read_async())[-1].act == "added a user"


@pytest.mark.parametrize("old", range(4, FORMAT + 1), indirect=True)
def test_what_a_function_returned_and_what_the_webhook_owes_are_kept(old):
    assert figures(Cases(old).get("functions")) == {"income": "4550.00"}
    owed = [each.notice.data for each in Outbox(old).list()]
    assert [each.status for each in owed if each.key == "functions"] == ["running", "needs_review"]


def test_a_call_that_was_stored_with_no_price_has_an_unknown_cost(old):
    assert Cases(old).get("finished").usage.cost is None


@pytest.mark.parametrize("old", range(5, FORMAT + 1), indirect=True)
def test_a_case_keeps_its_late_documents_waivers_and_policies(old):
    cases = Cases(old)
    file = cases.file("living")
    assert [act.did.split()[0] for act in file.history] == [
        "waived",
        "approved",
        "added",
        "rechecked",
    ]
    assert figures(file.result) == {"pay": "900.00", "funds": "9454.90"}
    assert [check.id for check in file.result.checks if check.waiver] == ["is_paid"]
    signed = cases.get("living", revision=file.history[2].revision)
    assert signed.sign_off.policy == signed.policy != file.result.policy
    assert [(each.key, each.signed_by) for each in cases.deletions()] == [("gone", "Reviewer")]


@pytest.mark.parametrize("old", range(6, FORMAT + 1), indirect=True)
def test_a_first_approval_still_waits_for_its_second(old):
    assert Cases(old).get("pair").status == "needs_review"
    assert Cases(old).sign_off("pair", "approved", by="Another").sign_off.after == "Reviewer"


@pytest.mark.parametrize("old", range(7, FORMAT + 1), indirect=True)
def test_the_files_that_tools_made_and_the_queries_that_they_ran_are_kept(old):
    assert Cases(old).read("files", "note.txt") == b"A frog."
    assert Cases(old).get("files").queries[0].rows == [["3"]]


@pytest.mark.parametrize("old", range(8, FORMAT + 1), indirect=True)
def test_a_question_s_files_and_how_a_signer_was_known_are_kept(old):
    assert Cases(old).read("files", "follow-up-1/note.txt") == b"A toad."
    assert Cases(old).get("loan").sign_off.known_by == "name"


def test_opening_a_database_marks_it_with_the_current_format(old):
    Cases(old).list()
    with closing(sqlite3.connect(old)) as connection:
        assert connection.execute(f"SELECT format FROM {version.name}").fetchall() == [(FORMAT,)]


def test_unfinished_cases_go_on_without_paying_again(old, tmp_path):
    model = cast(lead=seen, ann=[seen])
    router = Router.load(
        desk(tmp_path / "desk", ann="tools: [ask_user]"), model=model, database=old
    )
    assert "Paid for." in router.resume("interrupted").answer
    assert len(model.requests) == 1
    assert "The old one." in router.answer("waiting", "The old one.").answer
    assert len(model.requests) == 3


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_client_s_records_are_served(old):
    with serving(ScriptedModel(), old) as (url, key), OpenAI(base_url=url, api_key=key) as client:
        (greeter,) = (each for each in client.beta.assistants.list() if each.name == "greeter")
        messages = client.beta.threads.messages.list(greeter.description)
        assert [message.content[0].text.value for message in messages] == ["Hello.", "Hi."]
        assert [run.status for run in client.beta.threads.runs.list(greeter.description)] == [
            "completed"
        ]
        (store,) = client.vector_stores.list()
        (file,) = client.vector_stores.files.list(store.id)
        assert client.files.content(file.id).text == POEM
