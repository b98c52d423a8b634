"""Seeded, made-up documents in many layouts, each with the records that are right for it.

`statement(7)` is always the same document, and `statement(7, signs="brackets")` fixes one of its
traits. `python -m tests.made_up FOLDER COUNT` writes a set for `scripts/bench/forms.py`.
"""

from collections.abc import Callable

from tests.made_up.dice import Document
from tests.made_up.health import cms1500, eob
from tests.made_up.insurance import claim_form, policy
from tests.made_up.invoices import invoice
from tests.made_up.mortgages import application, appraisal, loan_terms
from tests.made_up.others import other
from tests.made_up.statements import statement
from tests.made_up.stubs import stub
from tests.made_up.taxes import tax_return, w2

_LOANS = statement, stub, w2, tax_return, loan_terms, application, appraisal
_CLAIMS = invoice, cms1500, eob, policy, claim_form
MAKERS: dict[str, Callable[..., Document]] = {
    maker.__name__: maker for maker in (*_LOANS, *_CLAIMS, other)
}

__all__ = [
    "MAKERS",
    "Document",
    "application",
    "appraisal",
    "claim_form",
    "cms1500",
    "eob",
    "invoice",
    "loan_terms",
    "other",
    "policy",
    "statement",
    "stub",
    "tax_return",
    "w2",
]
