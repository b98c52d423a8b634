"""Checks, when a team is loaded, that its formulas name things that exist and fit together."""

import graphlib
import keyword
import re
from collections.abc import Iterator

from personas import formulas
from personas.errors import suggest
from personas.fields import KINDS
from personas.findings import Declarations
from personas.formulas import TRUTH, FormulaError

Fault = tuple[str, str, str]
"""The front-matter key, the name under it, and what is wrong."""


def reference_faults(declarations: Declarations) -> Iterator[Fault]:
    """Names that are malformed, taken or unknown, figures that need themselves, and wrong types."""
    yield from _name_faults(declarations)
    try:
        order = declarations.figure_order()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        yield "figures", cycle[0], f"This figure depends on itself: {' -> '.join(cycle)}."
        order = []
    known = [*declarations.fields, *declarations.figures]
    kinds = {name: spec.kind for name, spec in declarations.fields.items()}
    written = [("figures", name, declarations.figures[name].formula) for name in order]
    written += [("checks", name, spec.rule) for name, spec in declarations.checks.items()]
    for key, name, formula in written:
        untyped = [used for used in formulas.names(formula) if used not in kinds]
        for used in untyped:
            if used not in known:
                hint = suggest(used, known)
                yield key, name, f"No field or figure is called `{used}`.{hint}"
        if untyped:
            continue
        try:
            kind = formulas.result_type(formulas.parse(formula), kinds.__getitem__)
        except FormulaError as error:
            yield key, name, str(error)
            continue
        if key == "checks" and kind != TRUTH:
            yield key, name, f"A rule must be true or false, but this gives a {kind}. Compare it."
        elif kind not in KINDS.values():
            yield key, name, f"A figure is one value, but this gives a {kind}. Use sum, min or max."
        elif key == "figures":
            kinds[name] = kind


def _name_faults(declarations: Declarations) -> Iterator[Fault]:
    for key, names in (("fields", declarations.fields), ("figures", declarations.figures)):
        for name in names:
            if keyword.iskeyword(name):
                yield key, name, f"Formulas reserve the word `{name}`. Choose another name."
            elif not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name):
                yield key, name, "A name has up to 64 letters, digits or _, and no leading digit."
    for name in declarations.figures:
        if name in declarations.fields:
            yield "figures", name, f"A field is already called `{name}`. Choose another name."
