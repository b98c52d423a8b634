import pytest

from personas.fields import FieldSpec
from router.evaluation.values import expected_values
from threads.errors import InputError


@pytest.mark.parametrize(
    ("type", "cell", "values"),
    [
        ("money", "4.50025E+03", ["4500.25"]),
        ("money", "4,50025E+03", ["4500.25"]),
        ("money", "N/A", []),
        ("percent", "#N/A", []),
        ("date", "-", []),
        ("date", "45658", ["2025-01-01"]),
        ("date", "45658.75", ["2025-01-01"]),
        ("date", "2025-01-01 00:00:00", ["2025-01-01"]),
        ("boolean", "TRUE", ["true"]),
        ("text", "NA", ["NA"]),
    ],
)
def test_a_cell_is_read_as_a_spreadsheet_saved_it(type, cell, values):
    assert [each.value for each in expected_values("x", FieldSpec(type=type), cell)] == values


def test_a_year_is_not_taken_for_a_spreadsheets_day_number():
    with pytest.raises(InputError, match="in the column `x`"):
        expected_values("x", FieldSpec(type="date"), "2025")
