"""Lets a record's own checks choose among its candidates. No printed value is bent to fit."""

import ast
from collections.abc import Mapping, Sequence
from itertools import islice, product
from typing import NamedTuple

from analysts.findings.evaluator import evaluate
from analysts.findings.values import Outcome, UnknownError
from personas import formulas
from personas.findings import KindSpec

_MOST_TRIED = 400


class Option(NamedTuple):
    """One way to read a field or a table."""

    value: Outcome
    cost: int
    """0 for the likeliest. Only an equation can make up for more."""


class Verdict(NamedTuple):
    chosen: dict[str, list[int]]
    """By name, the options that fit best. Several mean that the checks cannot tell them apart."""
    holding: dict[str, tuple[str, ...]]
    """By name, the equations that it takes part in and that hold."""
    failing: dict[str, frozenset[str]]
    """Each check that fails, and the names that it uses."""
    known: dict[str, Outcome]
    """The values that the checks were given."""


def confirm(kind: KindSpec, options: Mapping[str, Sequence[Option]]) -> Verdict:
    uses = {name: _inputs(spec.rule, kind) for name, spec in kind.checks.items()}
    equations = {name for name, spec in kind.checks.items() if _equates(spec.rule)}
    open_names = [n for n in options if len(options[n]) > 1 and any(n in u for u in uses.values())]
    tried = []
    for picks in islice(product(*(range(len(options[n])) for n in open_names)), _MOST_TRIED):
        picked = dict.fromkeys(options, 0) | dict(zip(open_names, picks, strict=True))
        results = _results(kind, {name: options[name][at].value for name, at in picked.items()})
        held = {name for name, result in results.items() if result is True}
        cost = sum(options[name][at].cost for name, at in picked.items())
        tried.append(((len(held & equations), -cost, len(held)), picked, results))
    best = max(score for score, _, _ in tried)
    winners = [(picked, results) for score, picked, results in tried if score == best]
    chosen = {
        name: list(dict.fromkeys(picked[name] for picked, _ in winners))
        if name in open_names
        else [at for at, option in enumerate(options[name]) if not option.cost]
        for name in options
    }
    holds = [c for c in kind.checks if c in equations and all(r[c] is True for _, r in winners)]
    return Verdict(
        chosen,
        {name: tuple(check for check in holds if name in uses[check]) for name in options},
        {check: uses[check] for check, result in winners[0][1].items() if result is False},
        {name: options[name][at].value for name, at in winners[0][0].items()},
    )


def _results(kind: KindSpec, known: dict[str, Outcome]) -> dict[str, Outcome]:
    def outcome(formula: str) -> Outcome:
        for name in formulas.names(formula):
            if name not in known:
                known[name] = outcome(kind.figures[name].formula)
        try:
            return evaluate(formula, known)
        except UnknownError as error:
            return error

    return {name: outcome(spec.rule) for name, spec in kind.checks.items()}


def _inputs(formula: str, kind: KindSpec) -> frozenset[str]:
    """The fields and tables behind a formula, through any figures."""
    parts = (
        _inputs(kind.figures[name].formula, kind) if name in kind.figures else {name}
        for name in formulas.names(formula)
    )
    return frozenset().union(*parts)


def _equates(rule: str) -> bool:
    """`a == b`, or the same within a margin, `abs(a - b) <= 0.01`."""
    for node in ast.walk(formulas.parse(rule)):
        match node:
            case ast.Compare(ops=[ast.Eq()]) | ast.Compare(left=ast.Call(func=ast.Name(id="abs"))):
                return True
    return False
