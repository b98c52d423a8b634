"""Prints a case that has records: what a reviewer needs first, or each record in full."""

from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from analysts.findings import Check, Figure, Record
from analysts.findings.model import Row, few, is_removed
from personas.findings import OTHER
from router.cli.screen import heading, say, table, text
from router.export import CaseFile
from router.export.addresses import columns_of, pages_of, sources_of
from router.export.templating import label, originals

MOST_FAILURES = 5
"""Of one check, which may fail for every row of a statement."""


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
    _section("Look at these", "yellow", (text(concern) for concern in file.concerns))
    _section("Assumed", "yellow", (text(assumption) for assumption in file.assumptions))
    _print_documents(file)
    say()


def _section(title: str, style: str, lines: Iterable[Text]) -> None:
    if listed := list(lines):
        say()
        heading(title, style)
        table((), ((text("-", "dim"), line) for line in listed), indent=2, gap=1)


def _failures(file: CaseFile) -> Iterator[Text]:
    by_rule: dict[tuple[str, str], list[Check]] = {}
    for check in file.unmet:
        if check.status == "failed":
            by_rule.setdefault((check.name, check.reason), []).append(check)
    for (_, reason), failed in by_rule.items():
        lines = [text(reason, "bold")]
        for check in failed[:MOST_FAILURES]:
            whose = (check.whose or "") + f" ({check.where})" * bool(check.where)
            lines += (text(whose, "dim"), text(file.amounts(check)))
        if (more := len(failed) - MOST_FAILURES) > 0:
            lines.append(text(f"and {more:,} more", "dim"))
        yield Text("\n").join(line for line in lines if line)


def _unknowns(file: CaseFile) -> Iterator[Text]:
    """Each cause once, with all that it leaves open."""
    by_cause: dict[str, list[str]] = {}
    computed: list[Figure | Check] = [*file.main_figures, *file.unmet]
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
