"""Time and memory of reading a text PDF, by its number of pages.

Run `python scripts/bench/reading.py [PAGES...]`. Each size is read in a process of its own.
With `--scan`, it reads pictures of such a page, sharp and blurred, and counts their amounts.
"""

import io
import multiprocessing
import re
import resource
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from PIL import Image, ImageFilter
from reportlab.pdfgen.canvas import Canvas  # type: ignore[import-untyped]

from analysts.documents import page_image, read_bytes

ROWS = 50
TARGET_MS = 100
AMOUNT = re.compile(r"[\d,]*\d\.\d+")


def statement(pages: int) -> bytes:
    """A bank statement with a ruled row for each payment, about 3,000 characters a page."""
    canvas = Canvas(output := io.BytesIO())
    for page in range(pages):
        canvas.setFont("Helvetica", 9)
        for row in range(ROWS):
            y, serial = 800 - 15 * row, page * ROWS + row
            canvas.drawString(40, y, f"2026-03-{row % 28 + 1:02}")
            canvas.drawString(110, y, f"Card payment to the corner grocery, ref {serial:07}")
            canvas.drawRightString(400 + 70 * (row % 2), y, f"{serial * 37 % 9000 / 7:,.2f}")
            canvas.drawRightString(555, y, f"{8000 + serial / 3:,.2f}")
            canvas.line(40, y - 4, 555, y - 4)
        canvas.showPage()
    canvas.save()
    return output.getvalue()


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def measure(data: bytes, pages: int) -> tuple[float, float, float]:
    """Milliseconds a page by the clock and of CPU, then the process's peak memory."""
    read_bytes("warm-up.pdf", statement(1))
    clock, cpu = time.perf_counter(), time.process_time()
    (document,) = read_bytes("statement.pdf", data)
    clock, cpu = time.perf_counter() - clock, time.process_time() - cpu
    if document.text.count("Card payment") != pages * ROWS:
        raise SystemExit("Some rows were not read.")
    return clock * 1000 / pages, cpu * 1000 / pages, peak_megabytes()


def measure_scans() -> None:
    (document,) = read_bytes("statement.pdf", statement(1))
    printed = Counter(AMOUNT.findall(document.text))
    sharp = Image.open(io.BytesIO(page_image(document, 1) or b""))
    print(f"blur  CPU s  of {printed.total()} amounts: sure and right  sure and wrong  unread")
    for radius in (0, 2, 4):
        sharp.filter(ImageFilter.GaussianBlur(radius)).save(scan := io.BytesIO(), "PNG")
        cpu = time.process_time()
        (page,) = read_bytes("scan.png", scan.getvalue())[0].pages
        cpu = time.process_time() - cpu
        doubted = " ".join(page.text[start:end] for start, end in page.unsure)
        sure = Counter(AMOUNT.findall(page.text)) - Counter(AMOUNT.findall(doubted))
        right, wrong = (sure & printed).total(), (sure - printed).total()
        print(f"{radius:4}  {cpu:5.1f}  {right:30}  {wrong:14}  {bool(page.unread)}", flush=True)


def main() -> None:
    if sys.argv[1:] == ["--scan"]:
        measure_scans()
        return
    print("pages  clock ms/page  CPU ms/page  peak MB")
    slowest = 0.0
    for pages in map(int, sys.argv[1:] or ["10", "100", "1000"]):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            clock, cpu, peak = process.submit(measure, statement(pages), pages).result()
        print(f"{pages:5}  {clock:13.1f}  {cpu:11.1f}  {peak:7.0f}", flush=True)
        slowest = max(slowest, cpu)
    if slowest >= TARGET_MS:
        raise SystemExit(f"Slower than the target of {TARGET_MS} ms a page.")


if __name__ == "__main__":
    main()
