"""The `calculator` tool: the evaluator of figures, for an analyst's own arithmetic."""

from analysts.findings.evaluator import evaluate
from analysts.findings.model import Scalar, to_text
from analysts.findings.values import UnknownError
from analysts.tools.context import ToolError
from analysts.tools.declaration import tool
from personas.formula_types import is_single, result_type
from personas.formulas import FormulaError, names, parse


@tool
def calculator(expression: str) -> str:
    """Do exact decimal arithmetic.

    Args:
        expression: Plain numbers with + - * / ** and sum, min, max, abs, round(x, places),
            payment(principal, yearly_percent, months) or date("2026-01-31").
    """
    try:
        if used := names(expression):
            raise ToolError(f"The calculator knows no `{used[0]}`. Write the number itself.")
        if not is_single(result_type(parse(expression), {})):
            raise ToolError("The calculator gives one value, not a list. Use sum, min or max.")
        result = evaluate(expression, {})
    except (FormulaError, UnknownError) as error:
        raise ToolError(str(error)) from None
    assert isinstance(result, Scalar)
    return to_text(result)
