"""`evaluate` and `routedesk eval`, on the real embedding model and scripted language models."""

import csv
import json

import openpyxl
import pytest
from click.testing import CliRunner

from router import Router
from router.cli import cli
from router.evaluation import evaluate, evaluate_async
from tests.router.packets import STATEMENT, lenders, stub
from tests.teams import asked_of, cast, delegate, desk, seen, write_team
from threads.errors import InputError, ServiceError
from threads.testing import ScriptedModel, call

REFUND = "You charged me twice, I want a refund"
PASSWORD = "I forgot my password again"
ALIEN = "The purple giraffe is dancing in the volcano"
BILLING = """
description: Invoices, charges and refunds.
examples: [I was charged twice this month, Please refund my last payment,
  "Where can I download my invoice?", "Why did the price of my plan go up?"]
"""
ACCESS = """
description: Passwords and signing in.
examples: [I forgot my password, My account is locked after too many attempts,
  The sign-in code never arrives, "How do I change my login email?"]
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ROUTEDESK_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def support(tmp_path):
    front = "analysts: [billing, account_access]"
    return write_team(tmp_path / "support", front=front, billing=BILLING, account_access=ACCESS)


@pytest.fixture
def labelled(tmp_path):
    def write(*rows, header=("text", "analyst")):
        path = tmp_path / "sets" / "labelled.csv"
        path.parent.mkdir(exist_ok=True)
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *rows])
        return path

    return write


def run(file, team, *options):
    return CliRunner().invoke(cli, ["eval", str(file), "--team", str(team), *options])


def by_examples(team, file):
    return evaluate(Router.load(team, model=ScriptedModel()), file, "examples")


def test_examples_are_scored_in_file_order_with_no_model(support, labelled):
    file = labelled(
        (REFUND, "billing"),
        (PASSWORD, "billing"),
        (PASSWORD, "account_access"),
        (REFUND, "billing"),
    )
    ran = run(file, support, "--routing", "examples", "--json", "--model", "openai:has-no-key")
    scores = json.loads(ran.stdout)
    assert ran.exit_code == 0
    assert [(i["line"], i["expected"], i["chosen"], i["confident"]) for i in scores["items"]] == [
        (2, "billing", "billing", True),
        (3, "billing", "account_access", True),
        (4, "account_access", "account_access", True),
        (5, "billing", "billing", True),
    ]
    assert (scores["accuracy"], scores["coverage"], scores["confident_accuracy"]) == (0.75, 1, 0.75)
    assert scores["recall"] == {"account_access": 1, "billing": pytest.approx(2 / 3)}
    assert scores["mean_recall"] == pytest.approx(5 / 6)
    assert scores["confusion"]["billing"] == {"billing": 2, "account_access": 1}
    assert [miss["line"] for miss in scores["worst_misses"]] == [3]
    assert scores["usage"]["model_calls"] == 0


def test_the_examples_choose_as_they_do_in_a_case(support, labelled):
    router = Router.load(support, model=ScriptedModel(lambda request: "Done."))
    (item,) = evaluate(router, labelled((REFUND, "billing")), "examples").items
    assert item.confidence == router.analyze(text=REFUND).choice.confidence


@pytest.mark.parametrize("routing", ["examples", "auto"])
def test_text_that_fits_nobody_keeps_its_top_candidate(support, labelled, routing):
    top = by_examples(support, labelled((ALIEN, "none"))).items[0].chosen
    file = labelled((ALIEN, "No analyst"), (ALIEN, top), (REFUND, "none"))
    scores = evaluate(Router.load(support, model=ScriptedModel()), file, routing)
    assert [item.is_right for item in scores.items] == [True, False, False]
    assert (scores.items[0].chosen, scores.items[0].fits) == (top, False)
    assert scores.confusion == {"none": {"none": 1, "billing": 1}, top: {"none": 1}}


def test_in_auto_only_an_unsure_row_costs_a_call_and_no_case_is_kept(support, labelled):
    model = cast(front=lambda request: delegate("account_access"))
    router = Router.load(support, model=model)
    unsure = "I cannot sign in to see my invoice"
    scores = evaluate(router, labelled((REFUND, "billing"), (unsure, "account_access")))
    assert [(i.confident, i.usage.model_calls) for i in scores.items] == [(True, 0), (False, 1)]
    assert (scores.accuracy, scores.coverage, len(model.requests)) == (1, 0.5, 1)
    assert scores.usage.tokens > 0
    assert CliRunner().invoke(cli, ["cases", "--json"]).stdout.count("case_") == 0
    assert {change.action for change in router.setup(dry_run=True)} == {"created"}


def test_the_model_is_asked_just_what_a_case_asks_it(tmp_path, labelled):
    model = cast(lead=[delegate("ann"), delegate("ann"), "Summed up."], ann=["Fine."])
    router = Router.load(desk(tmp_path / "desk"), model=model)
    evaluate(router, labelled(("A frog", "ann")))
    assert router.analyze(text="A frog").answer == "Summed up."
    assert model.requests[0] == model.requests[1]


def test_the_teams_own_assistants_stay_as_they_were(load, tmp_path, labelled):
    router = load(desk(tmp_path / "desk"), cast(lead=[delegate("bob")]))
    router.setup()
    assert evaluate(router, labelled(("A sonnet", "bob"))).accuracy == 1
    assert {change.action for change in router.setup(dry_run=True)} == {"unchanged"}


async def test_a_failed_row_is_reported_and_counts_as_a_miss(support, labelled):
    def front(request):
        if "outage" in seen(request):
            return ServiceError("The model is down.")
        if "giraffe" in seen(request):
            return call("no_analyst_fits", reason="Not ours.")
        return delegate("billing")

    file = labelled(("outage", "none"), (ALIEN, "none"), (REFUND, "billing"), ("", "billing"))
    scores = await evaluate_async(Router.load(support, model=cast(front=front)), file, "model")
    assert [item.route for item in scores.items] == ["(failed)", "none", "billing", "(failed)"]
    assert "The model is down." in scores.items[0].problems[0]
    assert (scores.accuracy, scores.failed, scores.coverage) == (0.5, 2, 0)


def test_analysts_need_none_of_their_keys_when_only_the_route_is_scored(tmp_path, labelled):
    team = desk(tmp_path / "desk", ann="tools: [web_search]\nmodel: openai:other")
    router = Router.load(team, model=cast(lead=[delegate("ann")]))
    assert evaluate(router, labelled(("A frog", "ann"))).accuracy == 1


def test_analysts_who_are_tried_in_order_choose_by_declining(tmp_path, labelled):
    team = desk(tmp_path / "desk", lead="routing: in_order", ann="may_decline: true")
    model = cast(ann=[call("decline", reason="Too long.")], bob=["Fine."])
    assert evaluate(Router.load(team, model=model), labelled(("A sonnet", "bob"))).accuracy == 1


def test_a_missing_key_ends_the_run_and_is_no_miss(support, labelled):
    ran = run(labelled((REFUND, "billing")), support, "--routing", "model", "--model", "openai:m")
    assert (ran.exit_code, "OPENAI_API_KEY" in ran.stderr) == (2, True)


def test_paths_are_relative_to_the_file_and_a_missing_one_is_reported(support, labelled):
    file = labelled(("in\\a.txt", "billing"), ("gone.txt", "billing"), header=("Path", "Analyst"))
    (file.parent / "in").mkdir()
    (file.parent / "in" / "a.txt").write_text(REFUND)
    ran = run(file, support, "--routing", "examples")
    assert ran.exit_code == 1
    assert "Problem: line 3: Cannot read" in ran.stdout
    assert "Accuracy: 50.0% (1 of 2)" in ran.stdout


@pytest.mark.parametrize("label", ["Account Access", " ACCOUNT-ACCESS", "accountaccess?"])
def test_a_label_matches_whatever_its_case_or_spacing(support, labelled, label):
    assert by_examples(support, labelled((PASSWORD, label))).accuracy == 1


@pytest.mark.parametrize(
    "data",
    [
        f'Labelled in May\r\n\r\nAnalyst;Text\r\nbilling;"{REFUND}"\r\n;\r\n'.encode("utf-8-sig"),
        f"id\ttext\tanalyst\n1\t{REFUND}\tbilling\n".encode("utf-16"),
    ],
)
def test_a_file_is_read_as_spreadsheets_save_it(support, tmp_path, data):
    (tmp_path / "saved.csv").write_bytes(data)
    (item,) = by_examples(support, tmp_path / "saved.csv").items
    assert (item.input, item.is_right) == (REFUND, True)


def test_a_second_labelled_sheet_is_not_passed_over_in_silence(support, tmp_path):
    book = openpyxl.Workbook()
    for sheet in (book.create_sheet("May"), book.create_sheet("June")):
        sheet.append(["text", "analyst"])
        sheet.append([REFUND, "billing"])
    book.save(tmp_path / "sets.xlsx")
    scores = by_examples(support, tmp_path / "sets.xlsx")
    assert scores.warnings == ("Only the sheet May is scored, not June.",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('text,analyst\n"a\nb",billing\nc,biling\n', "line 4: .* Did you mean `billing`"),
        ("text,analyst\na,\n", "line 2: the analyst is missing"),
        ("text,label\na,billing\n", "needs a column `analyst`.* text, label"),
        ("query,analyst\na,billing\n", "needs a column `text` or `path`"),
        ("text,analyst\n", "no rows"),
        (None, "no such file"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(support, tmp_path, content, message):
    if content:
        (tmp_path / "bad.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        by_examples(support, tmp_path / "bad.csv")


def test_a_router_that_calls_everyone_has_no_choice_to_score(tmp_path, labelled):
    ran = run(labelled(("A frog", "ann")), desk(tmp_path / "desk", lead="routing: all"))
    assert (ran.exit_code, "does not choose" in ran.stderr) == (2, True)


@pytest.mark.parametrize(
    ("minimum", "code"),
    [("0.5", 0), ("50", 0), ("50%", 0), ("1%", 0), ("0.51", 1), ("51", 1), ("1", 1), ("101", 2)],
)
def test_a_minimum_accuracy_is_a_gate(support, labelled, minimum, code):
    file = labelled((REFUND, "billing"), (PASSWORD, "billing"))
    assert run(file, support, "--routing", "examples", "--min-accuracy", minimum).exit_code == code


INVOICE = "Total 1,200.00\nDeposit 300.00\nParts 700.00\nLabour 500.00"


def clerk(tmp_path, fields, answer):
    team = write_team(tmp_path / "books", clerk=f"fields: {fields}")
    model = cast(clerk=lambda request: json.dumps(answer) if request.profile.output else "Read.")
    return Router.load(team, model=model), model


def cited(quote, value=None):
    return {"quote": quote, "value": value or quote.split()[1], "document": "text", "page": 1}


@pytest.mark.parametrize(
    ("cell", "given", "outcome"),
    [
        ("$1200", cited("Total 1,200.00"), "right"),
        ("1200", cited("Deposit 300.00"), "wrong_but_passed"),
        ("1200", cited("Total 1,200.00", "1300"), "unverified"),
        ("1200", None, "not_found"),
        ("none", None, "right"),
        ("none", cited("Total 1,200.00"), "wrong_but_passed"),
    ],
)
def test_a_field_is_scored_by_its_value(tmp_path, labelled, cell, given, outcome):
    router, _ = clerk(tmp_path, "{amount_due: money}", {"amount_due": given})
    scores = evaluate(router, labelled((INVOICE, cell), header=("text", "Amount due")))
    assert [value.outcome for value in scores.items[0].values] == [outcome]
    assert scores.extraction.fields["amount_due"][outcome] == 1
    assert (scores.accuracy, scores.reaches(0.5)) == (None, outcome == "right")


def test_each_item_of_a_list_is_scored_and_an_empty_cell_is_not(tmp_path, labelled):
    answer = {"charges": [cited("Labour 500.00"), cited("Deposit 300.00")], "total": None}
    router, _ = clerk(tmp_path, "{charges: list of money, total: money}", answer)
    file = labelled((INVOICE, "700; 500; 20", ""), header=("text", "charges", "total"))
    outcomes = evaluate(router, file).extraction.outcomes
    assert outcomes == {"right": 1, "unverified": 0, "not_found": 1, "wrong_but_passed": 1}


def test_an_ambiguous_value_names_its_line_before_any_call(tmp_path, labelled):
    router, model = clerk(tmp_path, "{due: date}", {})
    with pytest.raises(InputError, match="line 2: in the column `due`: `03/04/2026` could be"):
        evaluate(router, labelled((INVOICE, "03/04/2026"), header=("text", "due")))
    assert not model.requests


def test_routes_and_fields_are_scored_together_unless_no_model_may_be_called(tmp_path, labelled):
    team = desk(tmp_path / "desk", ann="fields: {total: money}")
    answer = json.dumps({"total": cited("Total 1,200.00")})
    model = cast(lead=[delegate("ann")], ann=[answer, "Read."])
    router = Router.load(team, model=model)
    file = labelled((INVOICE, "ann", "1200"), header=("text", "analyst", "total"))
    scores = evaluate(router, file)
    assert (scores.accuracy, scores.extraction.accuracy, len(asked_of(model, "lead"))) == (1, 1, 1)
    scores = evaluate(router, file, "examples")
    assert (scores.extraction, len(model.requests)) == (None, 3)
    assert "Fields are not scored" in scores.warnings[0]


def scored_by_code(tmp_path, **labels):
    (folder := tmp_path / "ada").mkdir()
    for number, text in enumerate((stub(13, "2,000.00"), stub(27, "2,100.40"), STATEMENT)):
        (folder / f"{number}.txt").write_text(text)
    with (file := tmp_path / "labels.csv").open("w", newline="") as opened:
        csv.writer(opened).writerows([["path", *labels], ["ada", *labels.values()]])
    return evaluate(Router.load(lenders(tmp_path), model="none"), file)


def test_records_are_scored_by_address_and_figures_by_name_with_no_model(tmp_path):
    labels = {
        "pay_stub[2].gross_pay": ("$2,100.40", "right"),
        "pay_stub[1].pay_date": ("2026-03-14", "wrong_but_passed"),
        "pay_stub[3].gross_pay": ("5", "not_found"),
        "pay_stub.gross_pay": ("2000", "unverified"),
        "bank_statement.transactions[1].amount": ("-45.1", "right"),
        "funds": ("9454.9", "right"),
        "pay": ("4100", "wrong_but_passed"),
    }
    cells = {column: cell for column, (cell, _) in labels.items()}
    scores = scored_by_code(tmp_path, **cells, **{"pay_stub[1].gros": "1"})
    assert [(v.field, v.outcome) for v in scores.items[0].values] == [
        (c, o) for c, (_, o) in labels.items()
    ]
    assert scores.usage.model_calls == 0 and "pay_stub[1].gros" in scores.warnings[0]


def test_a_ratio_is_scored_to_its_label_s_places(tmp_path):
    sample = Router.load("loans", model="none").team.sample("two_borrowers")
    labels = "".join(f"{sample},{label}\n" for label in ("31.5%", "31.47", "31.4"))
    (file := tmp_path / "labels.csv").write_text(f"path,debt_to_income\n{labels}")
    items = evaluate(Router.load("loans", model="none"), file).items
    assert [item.values[0].outcome for item in items] == ["right", "right", "wrong_but_passed"]


def test_with_no_model_there_is_no_choice_to_score(tmp_path):
    (file := tmp_path / "labels.csv").write_text("text,analyst\nHello,ann\n")
    with pytest.raises(InputError, match="With no model every analyst reads"):
        evaluate(Router.load(lenders(tmp_path), model="none"), file, "model")
