"""What a loan packet costs, through the real command line, each run in a process of its own.

    python -m scripts.bench.packet size [PAGES...]
    python -m scripts.bench.packet requests [--against CHECKOUT]

`size` gives CPU time and peak memory with no model, for dense text packets of 10 and 100 pages, or
of the sizes given. `requests` gives the model calls and request bytes for the `two_borrowers`
sample, against the loopback model, whose answers fit their schema and hold nothing. The product
comes from `PYTHONPATH` if that is set; `--against` also measures another checkout.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from datetime import date
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import urlopen

from reportlab.lib.pagesizes import LETTER  # type: ignore[import-untyped]
from reportlab.pdfgen.canvas import Canvas  # type: ignore[import-untyped]

from scripts.bench.loopback import loopback

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "personas/teams/loans/samples/two_borrowers.pdf"
PRODUCT = os.environ.get("PYTHONPATH", str(ROOT))
ROWS_A_PAGE, PAGES_A_STATEMENT = 45, 5
TARGET_PAGES, TARGET_SECONDS, TARGET_MEGABYTES, TARGET_GROWTH = 100, 15, 300, 1.1
TARGET_CALLS, TARGET_BYTES_SHARE = 5, 0.25


class Run(NamedTuple):
    result: dict[str, Any]
    cpu_seconds: float
    megabytes: float


def analyze(packet: Path, model: str, environment: Mapping[str, str]) -> Run:
    """Run in an empty folder, so that the working folder cannot shadow `PYTHONPATH`."""
    command = [sys.executable, "-m", "router", "analyze", str(packet), "--team", "loans"]
    command += ["--model", model, "--database", "cases.db", "--json"]
    with tempfile.TemporaryDirectory() as folder:
        output, errors = Path(folder, "output"), Path(folder, "errors")
        with output.open("w") as out, errors.open("w") as err:
            variables = {**os.environ, "ROUTEDESK_ASSISTANTS_URL": "", **environment}
            with subprocess.Popen(command, cwd=folder, env=variables, stdout=out, stderr=err) as p:
                _, _, usage = os.wait4(p.pid, 0)
        result = json.loads(output.read_text() or "{}")
        if result.get("status", "failed") == "failed":
            sys.exit(f"The run failed: {result.get('problems') or errors.read_text()}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return Run(result, usage.ru_utime + usage.ru_stime, megabytes)


def write_packet(path: Path, pages: int) -> None:
    """Statements of five pages each: twelve months of one account, then of the next."""
    canvas, balance = Canvas(str(path), pagesize=LETTER), Decimal(9000)
    for number, first in enumerate(range(0, pages, PAGES_A_STATEMENT)):
        count = min(PAGES_A_STATEMENT, pages - first)
        start = date(2025, number % 12 + 1, 1)
        end = date(2025 + start.month // 12, start.month % 12 + 1, 1) - date.resolution
        serials = range(first * ROWS_A_PAGE, (first + count) * ROWS_A_PAGE)
        amounts = [Decimal(n * 37 % 9000 + 100) / 100 * (-1 if n % 5 else 4) for n in serials]
        head = [
            f"Bank of Nowhere checking statement    Account number: {70001000 + number // 12}",
            f"Account holder: Avery Placeholder    Statement period: {start:%m/%d/%Y} - "
            f"{end:%m/%d/%Y}",
        ]
        summary = [f"Beginning balance: ${balance:,.2f}"]
        summary += [f"Ending balance: ${balance + sum(amounts):,.2f}"]
        for page in range(count):
            rows = [("Date", "Description", "Amount", "Balance")]
            for n in range(page * ROWS_A_PAGE, (page + 1) * ROWS_A_PAGE):
                balance += amounts[n]
                day = f"{start.month:02}/{n * 28 // len(amounts) + 1:02}"
                text = f"Card transaction at the corner grocery, ref {serials[n]:07}"
                rows.append((day, text, f"{amounts[n]:,.2f}", f"{balance:,.2f}"))
            _draw(canvas, [*head, f"Page {page + 1} of {count}", *summary * (page == 0)], rows)
    canvas.save()


def _draw(canvas: Canvas, head: list[str], rows: list[tuple[str, str, str, str]]) -> None:
    canvas.setFont("Helvetica", 9)
    for n, line in enumerate(head):
        canvas.drawString(40, 760 - 13 * n, line)
    for n, (day, text, amount, balance) in enumerate(rows):
        y = 680 - 14 * n
        canvas.drawString(40, y, day)
        canvas.drawString(100, y, text)
        canvas.drawRightString(470, y, amount)
        canvas.drawRightString(570, y, balance)
    canvas.showPage()


def size(sizes: list[int]) -> Iterator[str]:
    """Print the figures, and yield each target that is missed."""
    print("pages  CPU s  peak MB  rows verified")
    seconds = {}
    for pages in sorted(sizes):
        with tempfile.TemporaryDirectory() as folder:
            write_packet(packet := Path(folder, "packet.pdf"), pages)
            result, seconds[pages], megabytes = analyze(packet, "none", {"PYTHONPATH": PRODUCT})
        verified = sum(
            row["amount"]["status"] == "verified"
            for record in result.get("records", ())
            for row in record["tables"].get("transactions", ())
        )
        print(f"{pages:5}  {seconds[pages]:5.1f}  {megabytes:7.0f}  {verified:13}", flush=True)
        if verified != pages * ROWS_A_PAGE:
            yield f"{pages} pages hold {pages * ROWS_A_PAGE} rows, but {verified} were verified."
        if pages == TARGET_PAGES and seconds[pages] >= TARGET_SECONDS:
            yield f"{pages} pages took {TARGET_SECONDS} s or more."
        if pages == TARGET_PAGES and megabytes >= TARGET_MEGABYTES:
            yield f"{pages} pages took {TARGET_MEGABYTES} MB or more."
    for few, many in pairwise(seconds):
        if (growth := seconds[many] / seconds[few]) > TARGET_GROWTH * many / few:
            yield f"{many} pages took {growth:.1f} times as long as {few}."


def requests(against: Path | None) -> Iterator[str]:
    """Print the figures, and yield each target that is missed."""
    print("calls  request bytes  product")
    calls, sent = _requests(PRODUCT)
    if calls > TARGET_CALLS:
        yield f"More than {TARGET_CALLS} calls."
    if against:
        share = sent / _requests(str(against.resolve()))[1]
        print(f"{share:.1%} of the other's bytes")
        if share > TARGET_BYTES_SHARE:
            yield f"More than {TARGET_BYTES_SHARE:.0%} of the other's bytes."


def _requests(product: str) -> tuple[int, int]:
    with loopback() as url:
        environment = {"PYTHONPATH": product, "OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none"}
        analyze(SAMPLE, "openai:loopback", environment)
        with urlopen(f"{url}/stats") as response:
            stats = json.load(response)
    print(f"{stats['requests']:5}  {stats['input_bytes']:13,}  {product}", flush=True)
    return stats["requests"], stats["input_bytes"]


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure what a loan packet costs.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("size").add_argument("pages", type=int, nargs="*", default=[10, 100])
    commands.add_parser("requests").add_argument("--against", type=Path, metavar="CHECKOUT")
    options = parser.parse_args()
    misses = size(options.pages) if options.command == "size" else requests(options.against)
    sys.exit("\n".join(misses) or None)


if __name__ == "__main__":
    main()
