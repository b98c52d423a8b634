"""Merges findings, then computes a team's figures and checks from those that can be trusted."""

from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from itertools import combinations, groupby

from analysts.findings.corrections import correct
from analysts.findings.evaluator import AbsentError, Computed, UnknownError, evaluate
from analysts.findings.model import (
    Assessment,
    Check,
    Correction,
    Figure,
    Finding,
    from_text,
    to_text,
)
from analysts.findings.names import fold, same_name
from personas import formulas
from personas.fields import FieldSpec, ValueType
from personas.findings import CheckSpec, Declarations, FigureSpec
from personas.references import figure_order

_NOT_SOUGHT = "No analyst has looked for it."
_MOST_SHOWN = 12
_RESULT_TYPES: dict[type, ValueType] = {bool: "boolean", date: "date", str: "text"}


def assess(
    declarations: Declarations, findings: Iterable[Finding], corrections: Iterable[Correction] = ()
) -> Assessment:
    """Takes findings as `extract` gave them, and all corrections so far, oldest first."""
    fields = declarations.fields
    given: dict[str, list[Finding]] = {}
    for finding in findings:
        given.setdefault(finding.field, []).append(finding)
    found = {name: _merge(name, spec, given.get(name, [])) for name, spec in fields.items()}
    for correction in corrections:
        correct(found, fields, correction)

    sheet = _Worksheet()
    flags: list[str] = []
    for name, spec in fields.items():
        if spec.many and found[name][0].status != "not_found":
            found[name] = [each.but(item=item) for item, each in enumerate(found[name], 1)]
        sheet.enter(name, spec, found[name])
        flags += _doubts(name, spec, found[name])
    figures = {n: sheet.figure(n, declarations.figures[n]) for _, n in figure_order(declarations)}
    checks = tuple(sheet.check(name, spec) for name, spec in declarations.checks.items())
    return Assessment(
        findings=tuple(finding for group in found.values() for finding in group),
        figures=tuple(figures[name] for name in declarations.figures),
        checks=checks,
        flags=(*flags, *(check.display for check in checks if check.status != "passed")),
    )


def _merge(name: str, spec: FieldSpec, findings: list[Finding]) -> list[Finding]:
    """What any part or analyst found, with each place in the documents counted once."""
    cited = {
        (each.document, each.page, each.spot or each.quote, each.value, each.status): each
        for each in findings
        if each.status != "not_found"
    }
    unsought = Finding(field=name, status="not_found", type=spec.type, why=_NOT_SOUGHT)
    return list(cited.values()) or [max(findings, key=lambda f: bool(f.document), default=unsought)]


def _trusted(findings: list[Finding]) -> list[Finding]:
    return [each for each in findings if each.status != "unverified" and each.value is not None]


def _disagree(spec: FieldSpec, findings: list[Finding]) -> bool:
    values = {each.value or "" for each in _trusted(findings)}
    if spec.many:
        return False
    if spec.type == "name":
        return not all(same_name(*pair) for pair in combinations(values, 2))
    return len({fold(v) if spec.type == "text" else from_text(v, spec.type) for v in values}) > 1


def _doubts(name: str, spec: FieldSpec, findings: list[Finding]) -> Iterator[str]:
    if _disagree(spec, findings):
        sides = _few([f"{each.display} ({each.source})" for each in _trusted(findings)])
        yield f"The documents disagree on {name}: {sides}."
    for each in findings:
        if each.status == "unverified":
            yield f"{each.name} is unverified ({each.display}). {each.why}"
        elif each.status == "not_found" and each.document:
            yield f"{name} may have been missed ({each.source}). {each.why}"
    if repeated := _repeated(spec, findings):
        yield f"{repeated} both give the same items of {name}, which may be counted twice."


def _repeated(spec: FieldSpec, findings: list[Finding]) -> str | None:
    """Two documents that hold the same list, as a claim form and its invoice do."""
    lists: dict[str, list[str]] = {}
    for each in _trusted(findings) if spec.many else []:
        if each.document and each.type == "money":
            lists.setdefault(each.document, []).append(each.display)
    seen: dict[tuple[str, ...], str] = {}
    for document, items in lists.items():
        if (first := seen.setdefault(tuple(sorted(items)), document)) != document:
            return f"{first} and {document}"
    return None


def _few(items: list[str]) -> str:
    more = len(items) - _MOST_SHOWN
    return "; ".join(items[:_MOST_SHOWN]) + (f"; and {more} more" if more > 0 else "")


class _Worksheet:
    """The value of each name so far, or the reason why it has none."""

    def __init__(self) -> None:
        self.known: dict[str, Computed | UnknownError] = {}
        self.shown: dict[str, str] = {}

    def enter(self, name: str, spec: FieldSpec, findings: list[Finding]) -> None:
        trusted = _trusted(findings)
        unverified = [each for each in findings if each.status == "unverified"]
        values = tuple(from_text(each.value or "", spec.type) for each in trusted)
        self.shown[name] = "unknown"
        if unverified and (spec.many or not trusted):
            self.known[name] = UnknownError(f"{unverified[0].name} is unverified")
        elif _disagree(spec, findings):
            self.known[name] = UnknownError(f"the documents disagree on {name}")
        elif trusted:
            self.known[name] = values if spec.many else values[0]
            self.shown[name] = _few([each.display for each in trusted[: None if spec.many else 1]])
        elif findings[0].why == _NOT_SOUGHT:
            self.known[name] = UnknownError(f"no analyst has looked for {name}")
        else:
            self.known[name] = AbsentError(f"{name} was not found")
            self.shown[name] = "not found"

    def figure(self, name: str, spec: FigureSpec) -> Figure:
        inputs = self._inputs(spec.formula)
        figure = Figure(name=name, formula=spec.formula, type=spec.type, inputs=inputs)
        self.known[name] = result = self._evaluate(spec.formula)
        if isinstance(result, Decimal | date | bool | str):
            figure = figure.but(
                value=to_text(result), type=_RESULT_TYPES.get(type(result), spec.type)
            )
        else:
            figure = figure.but(why=str(result))
        self.shown[name] = figure.display
        return figure

    def check(self, name: str, spec: CheckSpec) -> Check:
        result = self._evaluate(spec.rule)
        why = str(result) if isinstance(result, UnknownError) else None
        return Check(
            name=name,
            rule=spec.rule,
            reason=spec.reason,
            status="unknown" if why else "passed" if result else "failed",
            why=why,
            inputs=self._inputs(spec.rule),
        )

    def _evaluate(self, formula: str) -> Computed | UnknownError:
        try:
            return evaluate(formula, self.known)
        except UnknownError as error:
            return error

    def _inputs(self, formula: str) -> dict[str, str]:
        return {name: self.shown[name] for name in formulas.names(formula)}


def describe(assessment: Assessment) -> str:
    """The assessment in few tokens, for a model. It never repeats an unverified value."""
    values, missing = [], []
    for name, group in groupby(assessment.findings, lambda finding: finding.field):
        found = list(group)
        shown = [each.display for each in _trusted(found)]
        shown = shown if found[0].item else list(dict.fromkeys(shown))
        shown += ["unverified"] * any(each.status == "unverified" for each in found)
        if shown:
            values.append(f"{name}: {_few(shown) if found[0].item else ' against '.join(shown)}")
        elif found[0].why != _NOT_SOUGHT:
            missing.append(name)
    checks = assessment.checks
    sections = {
        "Values": values,
        "Figures": [f"{f.name}: {f.display}" for f in assessment.figures if f.value is not None],
        "Failed checks": grounds(assessment),
    }
    lists = {
        "Not found": missing,
        "Checks that could not be made": [c.name for c in checks if c.status == "unknown"],
        "Passed checks": [c.name for c in checks if c.status == "passed"],
    }
    lines = ["\n- ".join([f"{title}:", *rows]) for title, rows in sections.items() if rows]
    lines += [f"{title}: {', '.join(names)}" for title, names in lists.items() if names]
    return "\n".join(lines)


def grounds(assessment: Assessment) -> list[str]:
    """The failed checks, each with its reason and the values behind it."""
    return [check.display for check in assessment.checks if check.status == "failed"]


def contradictions(recommendation: str, assessment: Assessment) -> list[str]:
    """Where `approve` or `decline` is not borne out by the checks. `refer` always is."""
    match recommendation.strip().casefold():
        case "approve" if unmet := [c.name for c in assessment.checks if c.status != "passed"]:
            return [f"Approval is recommended, but these checks did not pass: {', '.join(unmet)}."]
        case "decline" if not grounds(assessment):
            return ["A decline is recommended, but no check has failed."]
    return []
