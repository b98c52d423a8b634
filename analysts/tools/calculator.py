"""The `calculator` tool: the evaluator of figures, for an analyst's own arithmetic."""

from analysts.findings.evaluator import UnknownError, evaluate
from analysts.findings.model import to_text
from analysts.tools.context import ToolError
from analysts.tools.declaration import tool
from personas.formulas import FormulaError, parse, result_type


@tool
def calculator(expression: str) -> str:
    """Do exact decimal arithmetic.

    Args:
        expression: Plain numbers with + - * / ** and sum, min, max, abs, round(x, places),
            payment(principal, yearly_percent, months) or date("2026-01-31").
    """
    try:
        result_type(parse(expression), _refuse_name)
        result = evaluate(expression, {})
    except (FormulaError, UnknownError) as error:
        raise ToolError(str(error)) from None
    assert not isinstance(result, tuple), "only a name can stand for a list"
    return to_text(result)


def _refuse_name(name: str) -> str:
    raise FormulaError(f"The calculator knows no `{name}`. Write the number itself.")
