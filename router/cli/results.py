"""Prints a case's result."""

from collections.abc import Sequence

from rich.text import Text

from router.cli.screen import say, status, table, text
from router.results import Delegation, Result


def exit_code(result: Result) -> int:
    return 0 if result.status in ("completed", "needs_review") else 1


def print_result(result: Result, *, skip: int = 0) -> None:
    """The reports, then the answer. `skip` leaves out delegations that were shown before."""
    reports = result.delegations[skip:]
    _print_reports(reports)
    if result.answer and not any(result.answer == report.answer for report in reports):
        say(text(result.entry, "bold cyan"))
        say(result.answer.strip(), "\n")
    if not skip:
        print_assessment(result)
    print_verdict(result)


def _print_reports(delegations: Sequence[Delegation], above: str = "") -> None:
    for each in delegations:
        _print_reports(each.delegations, f"{above}{each.analyst} > ")
        is_echo = any(each.answer == below.answer for below in each.delegations)
        if each.answer and not is_echo:
            mark = [] if each.status == "completed" else [Text(" "), status(each.status)]
            say(text(above + each.analyst, "bold cyan"), *mark, text(f"  {each.reason}", "dim"))
            say(each.answer.strip(), "\n")


def print_assessment(result: Result) -> None:
    if result.findings:
        rows = ((f.name, f.display, status(f.status), f.source) for f in result.findings)
        table(("Finding", "Value", "Status", "Source"), rows)
        say()
    if result.figures:
        table(
            ("Figure", "Value", "Formula"), ((f.name, f.display, f.formula) for f in result.figures)
        )
        say()
    if result.checks:
        table(
            ("Check", "Status", "Reason"),
            ((c.name, status(c.status), c.reason) for c in result.checks),
        )
        say()


def print_verdict(result: Result) -> None:
    if result.recommendation:
        say(text("Recommendation: ", "bold"), result.recommendation)
        for ground in result.grounds if result.recommendation != "approve" else ():
            say("  ", ground)
    shown = result.grounds if result.recommendation not in (None, "approve") else []
    warnings = [f"{doc.name}: {warning}" for doc in result.documents for warning in doc.warnings]
    for label, style, lines in (
        ("Warning", "yellow", warnings),
        ("Flag", "yellow", [flag for flag in result.flags if not any(g in flag for g in shown)]),
        ("Problem", "red", result.problems),
        ("Waiting", "yellow", [f"{q.persona}: {q.text}" for q in result.questions]),
    ):
        for line in lines:
            say(text(f"{label}: ", style), line)
    if signed := result.sign_off:
        say(status(signed.decision), f" by {signed.by}", f": {signed.reason}" * bool(signed.reason))
    usage = result.usage
    calls = f"{usage.model_calls} model call{'s' * (usage.model_calls != 1)}"
    say(status(result.status), text(f"  {result.case_id}  {calls}, {usage.tokens:,} tokens", "dim"))
    if step := _next_step(result):
        say(text(step, "dim"))


def _next_step(result: Result) -> str | None:
    case = result.case_id
    if result.questions and result.questions[0].type == "approval":
        return f"To go on: routedesk review {case} --approve (or --reject --reason WHY)"
    if result.questions:
        return f"To go on: routedesk resume {case} --answer TEXT"
    if result.status == "needs_review":
        return f"To decide: routedesk review {case}"
    if result.status != "completed" and not any(document.unread for document in result.documents):
        return f"To try again what fell short: routedesk resume {case}"
    return None
