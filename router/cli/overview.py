"""Prints a case that has records: what a reviewer needs first, or each record in full."""

from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from rich.text import Text

from analysts.findings import Check, Figure, Record
from analysts.findings.model import Row, few, is_removed
from personas.findings import OTHER, Severity
from router.cli.screen import heading, say, table, text
from router.export import CaseFile
from router.export.addresses import columns_of, pages_of, sources_of
from router.export.by_hand import HandChange, changed_by_hand
from router.export.templating import asked_for, label, originals, weight_of
from router.results import Change

MOST_FAILURES = 5
"""Of one check, which may fail for every row of a statement."""
MOST_CHANGES = 25
SEVERITIES = get_args(Severity)


def print_overview(file: CaseFile) -> None:
    if file.result.people:
        say(text("People: ", "bold"), ", ".join(file.result.people), "\n")
    if figures := file.main_figures:
        heading("Figures")
        rows = (
            (label(f.name) + f", {f.whose}" * bool(f.whose), text(f.display, "bold"))
            for f in figures
        )
        table((), rows, right=(1,), indent=2)
    _section("Failed", "red", _failures(file))
    _section("Not known", "yellow", _unknowns(file))
    _section("Ask for", "yellow", map(text, asked_for(file.result)))
    _section("Waived", "cyan", map(_waived, (check for check in file.unmet if check.waiver)))
    _section("Changed by hand", "cyan", map(_by_hand, changed_by_hand(file)))
    _section("Look at these", "yellow", (text(concern) for concern in file.concerns))
    _section("Assumed", "yellow", (text(assumption) for assumption in file.assumptions))
    _print_documents(file)
    say()


def print_changes(changes: Sequence[Change], title: str = "Changed") -> None:
    lines = [text(change.display) for change in changes[:MOST_CHANGES]]
    if changes[MOST_CHANGES:]:
        outcome = [text(change.display) for change in changes[MOST_CHANGES:] if not change.name]
        more = len(changes) - MOST_CHANGES - len(outcome)
        lines += [text(f"and {more:,} more, which --json lists", "dim")] * bool(more) + outcome
    if lines:
        heading(title, "cyan")
        _list(lines)
        say()


def print_conditions(conditions: Sequence[Check]) -> None:
    """By what to ask for, with the id that `waive` takes."""
    by_ask: dict[str, list[Check]] = {}
    for check in conditions:
        told = check.reason if check.status == "failed" else "Settle what leaves these unknown."
        by_ask.setdefault(check.ask or told, []).append(check)
    for number, (ask, checks) in enumerate(by_ask.items(), 1):
        heading(f"{number}. {ask}")
        rows = (
            (text(c.id, "dim"), c.why or c.where or "; ".join(map(" = ".join, c.inputs.items())))
            for c in checks
        )
        table((), rows, indent=3)


def _waived(check: Check) -> Text:
    return Text("\n").join([text(check.display), text(weight_of(check), "dim")])


def _by_hand(change: HandChange) -> Text:
    made = change.correction
    return Text.assemble(text(change.display), text(f" by {made.by}: {made.reason}", "dim"))


def _list(lines: Iterable[Text]) -> None:
    table((), ((text("-", "dim"), line) for line in lines), indent=2, gap=1)


def _section(title: str, style: str, lines: Iterable[Text]) -> None:
    if listed := list(lines):
        say()
        heading(title, style)
        _list(listed)


def _failures(file: CaseFile) -> Iterator[Text]:
    by_rule: dict[tuple[str, str], list[Check]] = {}
    for check in file.unmet:
        if check.status == "failed" and not check.waiver:
            by_rule.setdefault((check.name, check.reason), []).append(check)
    for (name, reason), failed in sorted(
        by_rule.items(), key=lambda each: -SEVERITIES.index(each[1][0].severity)
    ):
        lines = [
            Text.assemble(text(reason, "bold"), text(f"  {name}, {failed[0].severity}", "dim"))
        ]
        for check in failed[:MOST_FAILURES]:
            whose = (check.whose or "") + f" ({check.where})" * bool(check.where)
            lines += (text(whose, "dim"), text(file.amounts(check)))
        if (more := len(failed) - MOST_FAILURES) > 0:
            lines.append(text(f"and {more:,} more", "dim"))
        yield Text("\n").join(line for line in lines if line)


def _unknowns(file: CaseFile) -> Iterator[Text]:
    """Each cause once, with all that it leaves open."""
    by_cause: dict[str, list[str]] = {}
    computed: list[Figure | Check] = [*file.main_figures, *(c for c in file.unmet if not c.waiver)]
    for each in computed:
        if each.why:
            whose = f" for {each.whose}" if each.whose else ""
            by_cause.setdefault(each.why, []).append(each.name.replace("_", " ") + whose)
    for why, names in by_cause.items():
        yield Text("\n").join([text(why), text(f"Leaves open: {few(names, ', ')}", "dim")])


def _print_documents(file: CaseFile) -> None:
    result, owners = file.result, file.owners
    is_one_file = len(result.documents) == 1
    rows = (
        (
            record.name,
            pages_of(record.places, named=not is_one_file) or "added",
            text("removed", "dim") if record.removed else owners.get(record.name, ""),
        )
        for record in result.records
    )
    say()
    table(("Record", "Pages", "Whose"), rows)
    held = {record.kind for record in result.records if not record.removed}
    if lacking := [kind for kind in file.kinds if kind not in held]:
        say(text(f"None read: {', '.join(lacking)}", "dim"))


def print_records(file: CaseFile, records: Sequence[Record]) -> None:
    owners = file.owners
    for record in records:
        about = [owners.get(record.name), pages_of(record.places) or record.source]
        about += ("removed" * record.removed, "of no known kind" * (record.kind == OTHER))
        say(text(record.name, "bold cyan"), "  ", text(" · ".join(filter(None, about)), "dim"))
        values = (
            (f"{record.name}.{name}", each.display, _notes(record, {"": each}))
            for name, each in record.values.items()
        )
        figures = (
            (text(each.name, "dim"), each.display, text(each.why or "computed", "dim"))
            for each in file.result.figures
            if each.whose == record.name
        )
        table((), (*values, *figures), whole=(0,), indent=2)
        for name in dict.fromkeys([*record.tables, *record.doubts]):
            _print_table(record, name)
        say()


def _print_table(record: Record, name: str) -> None:
    rows = record.tables.get(name, ())
    say()
    say(text(f"  {record.name}.{name}", "bold"), "" if rows else text("  no rows", "dim"))
    if doubt := record.doubts.get(name):
        say(text(f"  It may not have all its rows. {doubt}", "yellow"))
    if not (columns := columns_of(record, name)):
        return
    lines: Iterable[Sequence[str | Text]] = (
        (
            f"[{number}]" + " removed" * is_removed(row),
            *(row[c].display if c in row and row[c].value else "" for c in columns),
            _notes(record, row),
        )
        for number, row in enumerate(rows, 1)
    )
    right = [at for at, is_number in enumerate(columns.values(), 1) if is_number]
    table(("Row", *columns, ""), lines, right=right, whole=(0,), indent=2)


def _notes(record: Record, row: Row) -> Text:
    """Where the values come from, and what is out of the ordinary: a doubt or a correction."""
    notes = [text(source, "dim") for source in sources_of(row, record)]
    for name, finding in row.items():
        was = ", ".join(each.display for each in originals(finding) if each.value is not None)
        if finding.status == "unverified":
            notes.append(text(f"{name} unverified: {finding.why or ''}".strip(" :"), "red"))
        elif was:
            notes.append(text(f"{name} was {was}".strip(), "cyan"))
    return Text("; ").join(notes)
