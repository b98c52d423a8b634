"""Prints a case's result."""

from collections.abc import Sequence

from rich.text import Text

from analysts.findings import Check, Figure, Finding
from analysts.findings.model import few
from router.archive import Cases
from router.cli.overview import print_changes, print_overview
from router.cli.screen import say, status, table, text
from router.export import CaseFile
from router.export.templating import asked_for, weight_of
from router.results import Delegation, Result

MOST_ROWS = 20


def exit_code(result: Result) -> int:
    return 0 if result.status in ("completed", "needs_review") else 1


def print_result(result: Result, cases: Cases, *, skip: int | None = None) -> None:
    """The reports, then the answer. For a reply, `skip` counts the delegations shown before."""
    if result.records and skip is None:
        _print_packet(cases.file(result.case_id, threads=False), result)
        return
    reports = result.delegations[skip:]
    if skip is None and any(change.kind == "document" for change in result.changes):
        reports = list({each.analyst: each for each in reports}.values())  # Each one's latest.
    _print_reports(reports)
    if not any(result.answer == report.answer for report in reports):
        _print_answer(result)
    print_made(result)
    if skip is None:
        print_assessment(result, result.findings)
        print_verdict(result)
    else:
        _print_labelled("Flag", "yellow", result.follow_ups[-1].flags if result.follow_ups else [])
        print_ending(result)


def _print_packet(file: CaseFile, result: Result) -> None:
    """An answer that code wrote would only say the overview again."""
    print_overview(file.but(result=result))
    _print_findings(file.own_findings)
    if not file.is_by_code or result.answer != file.result.answer:
        _print_answer(result)
        if file.is_corrected and result.answer == file.result.answer:
            say(text("The model wrote that before the later corrections or recheck.\n", "dim"))
    print_made(result)
    print_changes(result.changes)
    if result.recommendation:
        say(text("Recommendation: ", "bold"), result.recommendation)
    print_ending(result)
    say(text(f"Every value: routedesk show {result.case_id} --records", "dim"))


def _print_answer(result: Result) -> None:
    if result.answer:
        say(text(result.entry, "bold cyan"))
        say(result.answer.strip(), "\n")


def _print_reports(delegations: Sequence[Delegation], above: str = "") -> None:
    for each in delegations:
        _print_reports(each.delegations, f"{above}{each.analyst} > ")
        is_echo = any(each.answer == below.answer for below in each.delegations)
        if each.answer and not is_echo:
            mark = [] if each.status == "completed" else [Text(" "), status(each.status)]
            say(text(above + each.analyst, "bold cyan"), *mark, text(f"  {each.reason}", "dim"))
            say(each.answer.strip(), "\n")


def print_made(result: Result) -> None:
    for query in result.queries:
        say(text("Query: ", "bold"), query.sql)
        table(query.columns, query.rows[:MOST_ROWS], indent=2)
        if len(query.rows) > MOST_ROWS or not query.rows:
            count = f"Over {len(query.rows)}" if query.is_cut else len(query.rows)
            see = f" To see more: routedesk show {result.case_id} --json" * bool(query.rows)
            say(text(f"  {count} rows.{see}", "dim"))
        say()
    if result.files:
        rows = ((f.name, f"{f.size:,}", f"{f.persona}, with {f.tool}") for f in result.files)
        table(("File", "Bytes", "Made by"), rows, right=(1,))
        say(text(f"To save: routedesk show {result.case_id} --save FOLDER", "dim"), "\n")


def _print_findings(findings: Sequence[Finding]) -> None:
    if findings:
        rows = ((f.name, f.display, status(f.status), f.source) for f in findings)
        table(("Finding", "Value", "Status", "Source"), rows)
        say()


def _called(each: Figure | Check) -> str:
    return f"{each.name} for {each.whose}" if each.whose else each.name


def print_assessment(result: Result, findings: Sequence[Finding]) -> None:
    _print_findings(findings)
    if result.figures:
        rows = ((_called(f), f.display, f.formula) for f in result.figures)
        table(("Figure", "Value", "Formula"), rows)
        say()
    if result.checks:
        table(
            ("Check", "Status", "Reason", ""),
            (
                (_called(c), status(c.status), c.reason, text(weight_of(c), "dim"))
                for c in result.checks
            ),
        )
        say()


def print_verdict(result: Result) -> None:
    print_changes(result.changes)
    _print_labelled("Ask for", "yellow", asked_for(result))
    if result.recommendation:
        say(text("Recommendation: ", "bold"), result.recommendation)
        for ground in result.grounds if result.recommendation != "approve" else ():
            say("  ", ground)
    shown = result.grounds if result.recommendation not in (None, "approve") else []
    warnings = [f"{doc.name}: {warning}" for doc in result.documents for warning in doc.warnings]
    _print_labelled("Warning", "yellow", warnings)
    _print_labelled("Flag", "yellow", [f for f in result.flags if not any(g in f for g in shown)])
    print_ending(result)


def _print_labelled(label: str, style: str, lines: Sequence[str]) -> None:
    for line in lines:
        say(text(f"{label}: ", style), line)


def print_ending(result: Result) -> None:
    _print_labelled("Problem", "red", result.problems)
    _print_labelled("Waiting", "yellow", [f"{q.persona}: {q.text}" for q in result.questions])
    if signed := result.sign_off:
        by = f" by {signed.by}" + f", after {signed.after}" * bool(signed.after)
        say(status(signed.decision), by, f": {signed.reason}" * bool(signed.reason))
        if signed.proof:
            say(text(signed.proof, "dim"))
        if signed.over:
            say(text(f"Approved over: {few(signed.over, ', ')}", "yellow"))
    if first := result.first_approval:
        waiting = f"a second signer. {first.by} has approved. {first.proof}".strip()
        _print_labelled("Waiting", "yellow", [waiting])
    _print_labelled("Reason to decline", "red", result.reasons if result.sign_off else [])
    if aside := result.set_aside:
        was = f"{aside.sign_off.decision} by {aside.sign_off.by}"
        say(text(f"No longer {was}: ", "yellow"), f"{aside.why} {aside.reason}".strip())
    usage = result.usage
    calls = f"{usage.model_calls} model call{'s' * (usage.model_calls != 1)}"
    spent = f"{calls}, {usage.tokens:,} tokens" + (
        f", {result.cost_in_words()}" if usage.cost else ""
    )
    say(status(result.status), text(f"  {result.case_id}  {spent}", "dim"))
    if step := _next_step(result):
        say(text(step, "dim"))


def _next_step(result: Result) -> str | None:
    case = result.case_id
    if result.questions and result.questions[0].type == "approval":
        review = f"routedesk review {case} --approve --question {result.questions[0].key}"
        return f"To go on: {review} (or --reject --reason WHY)"
    if result.questions:
        return (
            f"To go on: routedesk resume {case} --answer TEXT --question {result.questions[0].key}"
        )
    if result.status == "needs_review":
        return f"To decide: routedesk review {case}"
    if result.status == "cancelled":
        return f"To take it up again: routedesk resume {case}"
    if result.status != "completed" and not any(document.unread for document in result.documents):
        return f"To try again what fell short: routedesk resume {case}"
    return None
