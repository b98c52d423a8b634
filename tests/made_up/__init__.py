"""Seeded, made-up documents in many layouts, each with the records that are right for it.

`statement(7)` is always the same document, and `statement(7, signs="brackets")` fixes one of its
traits. `python -m tests.made_up FOLDER COUNT` writes a set for `scripts/bench/forms.py`.
"""

from collections.abc import Callable

from tests.made_up.dice import Document
from tests.made_up.statements import statement
from tests.made_up.stubs import stub

MAKERS: dict[str, Callable[..., Document]] = {maker.__name__: maker for maker in (statement, stub)}

__all__ = ["MAKERS", "Document", "statement", "stub"]
