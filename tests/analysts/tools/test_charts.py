"""`chart_query`, on a real spreadsheet."""

import io

import pytest
from PIL import Image

from analysts.documents import read_bytes
from analysts.tools.context import ToolError

figure = pytest.importorskip("matplotlib.figure")

SALES = b"month,shop,units\n2026-01,$a_$ b,10\n2026-02,North,\n2026-07,South,2500\n"


@pytest.fixture
def chart(call, monkeypatch):
    """Gives the axes that were drawn."""
    drawn, save = [], figure.Figure.savefig

    def watched(self, *arguments, **options):
        drawn.extend(self.axes)
        save(self, *arguments, **options)

    async def chart(query, kind="bar"):
        given = {"documents": read_bytes("sales.csv", SALES)}
        await call("chart_query", given, query=query, kind=kind, title="Units sold")
        return drawn[-1]

    monkeypatch.setattr(figure.Figure, "savefig", watched)
    return chart


async def test_bars_are_the_rows_and_null_is_no_bar(chart, context):
    axes = await chart("SELECT shop, units FROM sales")
    assert [text.get_text() for text in axes.texts] == ["10", "", "2,500"]
    assert [label.get_text() for label in axes.get_yticklabels()][1:] == ["North", "South"]
    assert Image.open(io.BytesIO(await context.files.read("chart-units-sold.png"))).width == 1200


async def test_a_line_puts_dates_in_order_at_their_true_distances(chart):
    axes = await chart("SELECT month, units FROM sales ORDER BY month DESC", "line")
    first, second, third = axes.lines[0].get_xdata()
    assert ((second - first) / 86_400, (third - second) / 86_400) == (31, 150)
    assert axes.lines[0].get_ydata()[::2].tolist() == [10, 2500]


@pytest.mark.parametrize(
    ("query", "told"),
    [
        ("SELECT units, shop FROM sales", "no number"),
        ("SELECT units FROM sales", "column of labels"),
        ("SELECT shop, units FROM sales WHERE 0", "no rows"),
        ("SELECT a.shop, 1 FROM sales a, sales b, sales c, sales d, sales e", "every row"),
    ],
)
async def test_rows_that_make_no_true_chart_are_refused(chart, context, query, told):
    with pytest.raises(ToolError, match=told):
        await chart(query, "line")
    assert not context.files.names()
