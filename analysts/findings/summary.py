"""What an assessment comes to: in few tokens for a model, and as grounds for a decision."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from analysts.findings.ledger import NOT_SOUGHT
from analysts.findings.model import Assessment, Check, Figure, Record, few, is_removed

_ABSENT = re.compile(r"no (\w+) was found(?: for .+)?|(\w+) was not found")
_MOST_FAILURES = 5
"""Of one check, which may fail for every row of a statement."""


def describe(assessment: Assessment) -> str:
    """The assessment in few tokens, for a model. It never repeats an unverified value."""
    values, missing = [], []
    views = {name for name, spec in assessment.declarations.fields.items() if spec.sources}
    own = (finding for finding in assessment.findings if finding.field not in views)
    for name, group in groupby(own, lambda finding: finding.field):
        found = list(group)
        shown = [each.display for each in found if each.is_trusted]
        shown = shown if found[0].item else list(dict.fromkeys(shown))
        shown += ["unverified"] * any(each.status == "unverified" for each in found)
        if shown:
            values.append(f"{name}: {few(shown) if found[0].item else ' against '.join(shown)}")
        elif found[0].why != NOT_SOUGHT:
            missing.append(name)
    figures: dict[str | None, list[Figure]] = {}
    for figure in assessment.figures:
        if figure.value is not None:
            figures.setdefault(figure.whose, []).append(figure)
    records = [_record(r, figures.pop(r.name, [])) for r in assessment.records if not r.removed]
    checks = assessment.checks
    unmet = {check.name for check in checks if check.status != "passed"}
    sections = {
        "Records": records,
        "Values": values,
        "Figures": [_figure(figure) for group in figures.values() for figure in group],
        "Failed checks": list(_failures(checks)),
    }
    lists = {
        "People": list(assessment.people),
        "Not found": missing,
        "Checks that could not be made": _names(checks, "unknown"),
        "Passed checks": [name for name in _names(checks, "passed") if name not in unmet],
    }
    lines = ["\n- ".join([f"{title}:", *rows]) for title, rows in sections.items() if rows]
    lines += [f"{title}: {', '.join(names)}" for title, names in lists.items() if names]
    return "\n".join(lines)


def _record(record: Record, figures: Sequence[Figure]) -> str:
    parts = [
        f"{name} {finding.display if finding.is_trusted else 'unverified'}"
        for name, finding in record.values.items()
        if finding.is_trusted or finding.status == "unverified"
    ]
    for name, rows in record.tables.items():
        doubt = ", perhaps not all" * (name in record.doubts)
        parts.append(f"{name} {sum(not is_removed(row) for row in rows)} rows{doubt}")
    parts += [f"{figure.name} {figure.display}" for figure in figures]
    return f"{record.name} ({record.source}): {'; '.join(parts) or 'no values'}"


def _figure(figure: Figure) -> str:
    whose = f" for {figure.whose}" if figure.whose else ""
    assumed = f" ({few(figure.assumptions)})" if figure.assumptions else ""
    return f"{figure.name}{whose}: {figure.display}{assumed}"


def _failures(checks: Sequence[Check]) -> Iterator[str]:
    for name in _names(checks, "failed"):
        failed = [check for check in checks if (check.name, check.status) == (name, "failed")]
        yield from (check.display + _weight(check) for check in failed[:_MOST_FAILURES])
        if len(failed) > _MOST_FAILURES:
            yield f"{name} failed {len(failed) - _MOST_FAILURES:,} more times"


def _weight(check: Check) -> str:
    if check.waiver:
        return f" [waived by {check.waiver.by}: {check.waiver.reason}]"
    return {"warning": " [only a warning]", "condition": " [a condition]"}.get(check.severity, "")


def _names(checks: Sequence[Check], status: str) -> list[str]:
    return list(dict.fromkeys(check.name for check in checks if check.status == status))


def grounds(assessment: Assessment) -> list[str]:
    """The failed checks that count against approval, each with its reason and its values."""
    return [each.display for each in assessment.checks if each.is_open and each.status == "failed"]


def conditions(checks: Sequence[Check]) -> list[Check]:
    """The failed ones first. An unknown one asks for what it lacks, not for a failure's cure."""
    found = [check for check in checks if check.is_condition]
    failed = [check for check in found if check.status == "failed"]
    missing = {n: c.ask for c in failed for n, shown in c.inputs.items() if shown == "not found"}

    def asking(check: Check) -> Check:
        """Where a team has checks of its own for what is missing, those do the asking."""
        if not (absent := _ABSENT.fullmatch(check.why or "")):
            return check.but(ask=None)
        return check.but(ask=missing.get(absent[1] or absent[2]) if missing else check.ask)

    return [*failed, *(asking(check) for check in found if check.status == "unknown")]


def reasons(checks: Sequence[Check]) -> list[str]:
    """What each failed check requires, once, with the bars first. Unknown ones are no reason."""
    failed = (check for check in checks if check.is_open and check.status == "failed")
    return list(dict.fromkeys(c.reason for c in sorted(failed, key=lambda c: c.severity != "bar")))


def contradictions(recommendation: str, assessment: Assessment) -> list[str]:
    """Where `approve` or `decline` is not borne out by the checks. `refer` always is."""
    unmet = dict.fromkeys(check.name for check in assessment.checks if check.is_open)
    match recommendation.strip().casefold():
        case "approve" if unmet:
            return [f"Approval is recommended, but these checks did not pass: {', '.join(unmet)}."]
        case "decline" if not _names(assessment.checks, "failed"):
            return ["A decline is recommended, but no check has failed."]
        case "decline" if not grounds(assessment):
            return ["A decline is recommended, but each failed check is a warning or is waived."]
    return []
