"""Scripted models and small teams for the desk's and the exports' tests."""

import json

from personas.team import BUNDLED
from tests.teams import write_team
from threads.testing import ScriptedModel

PACKET = BUNDLED / "loans" / "samples" / "overstated_income"
MARKUP = (
    '<script>document.title="ran"</script><img src=/pixel onerror="document.title=\'ran\'"> '
    "![chart](/pixel) [click](javascript:void(0))"
)
TWO_BORROWERS = BUNDLED / "loans" / "samples" / "two_borrowers.pdf"
QUOTES = {
    "income_lines": [(1, "Base $6,500.00"), (1, "Overtime $550.00"), (1, "Bonus $400.00")],
    "income_total": [(1, "Total monthly income $8,450.00")],
    "loan_amount": [(2, "Loan amount $240,000.00")],
    "opening_balance": [],
}


def lending_team(folder):
    """A team of flat fields for `PACKET`."""
    return write_team(
        folder / "lending",
        underwriter="analysts: [income, terms, assets]\nrouting: all\nreview: always",
        income="""
            fields: {income_lines: list of money, income_total: money}
            figures:
              stated_income: {formula: sum(income_lines), type: money}
            checks:
              income_adds_up:
                rule: sum(income_lines) == income_total
                reason: The printed total income must equal the sum of its lines.
        """,
        terms="fields: {loan_amount: money}",
        assets="fields: {opening_balance: money}",
    )


def asked_for(request):
    output = request.profile.output
    return output.json_schema if output else None


async def underwrite(request):
    """Plays the whole lending team on `PACKET`, and cites it rightly."""
    if not (schema := asked_for(request)):
        return "The application prints 8,450.00, but its lines give **7,450.00**."
    if "recommendation" in schema["properties"]:
        return '{"recommendation": "refer"}'
    return json.dumps(
        {
            name: [
                {
                    "document": "application.pdf",
                    "page": page,
                    "quote": quote,
                    "value": quote.split("$")[1],
                }
                for page, quote in QUOTES[name]
            ]
            for name in schema["properties"]
        }
    )


def auditing_team(folder):
    return write_team(folder / "audit", auditor="fields: {total: money}\nreview: always")


def auditor(*citations, says="Done."):
    """Cites the total with each (document, quote, value)."""

    def answer(request):
        cited = [{"document": d, "page": 1, "quote": q, "value": v} for d, q, v in citations]
        return json.dumps({"total": cited}) if asked_for(request) else says

    return ScriptedModel(answer)


def asking_team(folder):
    team = write_team(folder / "clerks", clerk="tools: [ask_user, pay]")
    (team / "tools.py").write_text(
        "from analysts import tool\n\n"
        "@tool(needs_approval=True)\n"
        'def pay(amount: int) -> str:\n    """Pay."""\n    return f"Paid {amount}."\n'
    )
    return team
