"""Makes unknown whatever would be computed from a kind of which some records may be unread."""

import re
from collections.abc import Mapping

from analysts.findings import Assessment, Check, Figure
from personas.findings import CheckSpec, Declarations, FigureSpec, KindSpec
from personas.references import PERSON, figure_order


def discounting(assessment: Assessment, unread: Mapping[str, str]) -> Assessment:
    """`unread` says why, by kind. What each record shows by itself still stands."""
    if not unread:
        return assessment
    team = assessment.declarations
    doubts = _spread(team, unread)

    def figure(each: Figure) -> Figure:
        spec = team.figures.get(each.name)
        why = doubts.get(each.name) if spec and spec.formula == each.formula else None
        return each.but(value=None, why=why, inputs={}, assumptions=()) if why else each

    def check(each: Check) -> Check:
        spec = team.checks.get(each.name)
        why = _doubt(spec, team, doubts) if spec and spec.rule == each.rule else None
        return each.but(status="unknown", why=why, inputs={}) if why else each

    checks = tuple(map(check, assessment.checks))
    told = {each.display for each in assessment.checks}
    flags = [flag for flag in assessment.flags if flag not in told]
    flags += dict.fromkeys(each.display for each in checks if each.status != "passed")
    figures = tuple(map(figure, assessment.figures))
    return assessment.but(figures=figures, checks=checks, flags=tuple(flags))


def _spread(team: Declarations, unread: Mapping[str, str]) -> dict[str, str]:
    """The kinds, and each name that draws on one of them."""
    doubts = dict(unread)
    for unread_kind, why in unread.items():
        if team.records[unread_kind].person:
            doubts[PERSON] = why
        for name, field in team.fields.items():
            if any(source.startswith(f"{unread_kind}.") for source in field.sources):
                doubts[name] = why
    for kind, name in figure_order(team):
        if not kind and (doubt := _doubt(team.figures[name], team, doubts)):
            doubts[name] = doubt
    return doubts


def _doubt(
    spec: FigureSpec | CheckSpec, team: Declarations, doubts: Mapping[str, str]
) -> str | None:
    """Attributes count as names too, since `p.income` may be a figure for each person."""
    formula = spec.formula if isinstance(spec, FigureSpec) else spec.rule
    name, _, table = (spec.each or "").partition(".")
    kind = team.records.get(name, KindSpec())
    own = kind.tables[table] if table else (*kind.fields, *kind.tables, *kind.figures)
    used = (word for word in re.findall(r"\w+", f"{formula} {spec.when or ''}") if word not in own)
    return next((doubts[word] for word in used if word in doubts), None)
