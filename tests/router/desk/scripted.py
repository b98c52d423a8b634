"""Scripted models and small teams for the desk's and the exports' tests."""

import json

from personas.team import BUNDLED
from tests.analysts.findings.test_teams import citing
from tests.teams import write_team
from threads.testing import ScriptedModel

PACKET = BUNDLED / "loans" / "samples" / "overstated_income"
MARKUP = (
    '<script>document.title="ran"</script><img src=/pixel onerror="document.title=\'ran\'"> '
    "![chart](/pixel) [click](javascript:void(0))"
)
LOAN = {
    "borrower_name": ["Marlow Specimen"],
    "income_lines": ["6,500.00", "550.00", "400.00"],
    "income_total": ["8,450.00"],
    "documented_income": ["7,450.00"],
    "housing_payment": ["1,966.96"],
    "other_debts": ["520.00"],
    "loan_id": ["FH-2026-0193"],
    "loan_amount": ["240,000.00"],
    "interest_rate": ["6.5%"],
    "loan_term": ["30"],
    "printed_payment": ["1,516.96"],
    "sale_price": ["300,000.00"],
    "appraised_value": ["305,000"],
    "cash_to_close": ["66,400.00"],
    "account_holder": ["Specimen, Marlow"],
    "opening_balance": ["68,200.00"],
    "credit_lines": ["340.00", "5,810.00"],
    "debit_lines": ["1,700.00", "520.00"],
    "credits_total": ["6,150.00"],
    "debits_total": ["2,220.00"],
}
SAID = {
    "You review income": "Pay records support 7,450.00 a month. The application prints 8,450.00.",
    "You review loan": "The loan is 240,000.00 at 6.5% over 30 years, at 80% of the price.",
    "You review bank": "The statement reconciles, with a closing balance of 72,130.00.",
    "You are a mortgage": "Refer this file. The application prints a total income of 8,450.00, "
    "but its lines and the pay statement both give **7,450.00**. Every other check passes.",
}


def asked_for(request):
    output = request.profile.output
    return output.json_schema if output else None


async def underwrite(request):
    """Plays the whole loans team on its sample packet, and cites it rightly."""
    if not (schema := asked_for(request)):
        return next(say for start, say in SAID.items() if start in request.profile.instructions)
    if "recommendation" in schema["properties"]:
        return '{"recommendation": "refer"}'
    return await citing(LOAN)("", schema)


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
