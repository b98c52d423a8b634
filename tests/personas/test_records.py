import pytest

from personas import PersonaError
from personas.loader import Known, load_team

READER = """\
---
records:
  stub:
    person: who
    identity: [paid]
    fields:
      who: name
      paid: date
      often: {type: choice, choices: [weekly, monthly]}
    tables:
      lines:
        amount: {type: money}
    figures:
      gross: sum(lines.amount)
    checks:
      positive: gross > 0
fields:
  amounts: {type: list of money, from: stub.lines.amount}
figures:
  total: sum(p.pay for p in person)
  pay: {each: person, formula: latest(stub).gross}
checks:
  usual:
    each: stub.lines
    when: record.often == "weekly"
    rule: amount < total or unknown("It cannot be told.")
    reason: It must be usual.
---
Read.
"""


def load(folder, text):
    (folder / "reader.md").write_text(text)
    return load_team(folder, lambda _: Known())


def test_a_team_with_records_loads(tmp_path):
    assert list(load(tmp_path, READER).declarations.records) == ["stub"]


@pytest.mark.parametrize(
    ("right", "wrong", "line", "told"),
    [
        ("  stub:", "  other:\n    description: x\n  stub:", 3, "pages of no known kind"),
        ("  stub:", "  person:\n    description: x\n  stub:", 3, "the list of people"),
        ("person: who", "person: whom", 4, "Did you mean `who`?"),
        ("person: who", "person: paid", 4, "the type `name`"),
        ("[paid]", "[payed]", 5, "Did you mean `paid`?"),
        ("identity:", "identify:", 5, "Did you mean `identity`?"),
        ("who: name", "who: {lables: [A]}", 7, "Did you mean `labels`?"),
        ("paid: date", "paid: list of date", 8, "`tables`"),
        ("{type: money}", "{typ: money}", 12, "Did you mean `type`?"),
        ("sum(lines.amount)", "sum(lines.amont)", 14, "Did you mean `amount`?"),
        ("sum(lines.amount)", "total", 14, "No field or figure is called `total`"),
        ("gross > 0", "paid > 0", 16, "date, number"),
        ("from: stub", "form: stub", 18, "Did you mean `from`?"),
        ("stub.lines.amount}", "stub.line.amount}", 18, "Did you mean `stub.lines.amount`?"),
        ("list of money", "money", 18, "is a column"),
        ("list of money", "list of date", 18, "of the type money"),
        ("latest(stub).gross", "total", 20, "total -> pay -> total"),
        ("in person)", "in person if p.name)", 20, "true or false"),
        ("in person)", "in 3)", 20, "`for` needs a list"),
        ("p.pay for", "p.__class__ for", 20, "has no `__class__`"),
        ("latest(stub).gross", "stub.gross", 21, "one value"),
        ("latest(stub).gross", "'latest(stub, on=\"who\").gross'", 21, "takes a date"),
        ("latest(stub).gross", "'latest(stub, by=who).gross'", 21, "in quotes"),
        ("each: person", "each: stub.lines", 21, "for each `stub.lines`"),
        ("each: stub.lines", "each: stub.line", 24, "Did you mean `stub.lines`?"),
        ('== "weekly"', '== "weakly"', 25, "Did you mean `weekly`?"),
        ('== "weekly"', 'in ["weekly", "daily"]', 25, "`daily` is not a choice"),
        ("amount < total", "this == record", 23, "stub.lines, stub"),
    ],
)
def test_a_fault_in_records_is_given_with_its_line(tmp_path, right, wrong, line, told):
    with pytest.raises(PersonaError) as caught:
        load(tmp_path, READER.replace(right, wrong, 1))
    [fault] = caught.value.faults
    assert f"reader.md:{line}: " in fault
    assert told in fault


def test_a_router_cannot_read_records(tmp_path):
    (tmp_path / "helper.md").write_text("Help.")
    with pytest.raises(PersonaError, match=r"reader.md:3: .*Declare `records` on one of its"):
        load(tmp_path, READER.replace("---\n", "---\nanalysts: [helper]\n", 1))
