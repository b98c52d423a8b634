"""Writes a batch's rows as JSONL, CSV or XLSX. The file appears whole or not at all."""

import csv
import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import BinaryIO

from router.batch.rows import Cell, Layout, Row
from router.export.cells import csv_cell
from threads.drafts import draft_of
from threads.errors import InputError


def check_output(out: str | Path, database: str) -> Path:
    """Refuse now what would otherwise fail only after all the work."""
    path = Path(out).expanduser()
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"The output must end in .jsonl, .csv or .xlsx, and {path} does not.")
    if path.is_dir() or str(path.resolve()) == database:
        raise InputError(f"{path} is a folder or the database. Choose another --out.")
    with _draft(path) as draft:
        draft.touch()
    return path


def write_rows(path: Path, rows: Iterable[Row], layout: Layout) -> None:
    with _draft(path) as draft:
        with draft.open("wb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            _WRITERS[path.suffix.lower()](file, rows, layout)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path.resolve())


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    try:
        with draft_of(path.resolve()) as draft:
            draft.parent.mkdir(parents=True, exist_ok=True)
            yield draft
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Close it if it is open, or choose another "
            "--out, and run the command again. Finished cases are kept."
        ) from None


def _jsonl(file: BinaryIO, rows: Iterable[Row], layout: Layout) -> None:
    # In ASCII, since some readers end a line at U+2028.
    file.writelines(f"{row.model_dump_json(ensure_ascii=True)}\n".encode() for row in rows)


def _csv(file: BinaryIO, rows: Iterable[Row], layout: Layout) -> None:
    text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")  # Excel needs the BOM.
    writer = csv.writer(text)
    writer.writerow(layout.header)
    writer.writerows(map(_csv_cell, layout.cells(row).values()) for row in rows)
    text.detach()


def _csv_cell(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return f"{Decimal(str(cell)):f}" if cell is not None else None
    return csv_cell(cell)


def _xlsx(file: BinaryIO, rows: Iterable[Row], layout: Layout) -> None:
    from router.batch.workbook import write_workbook

    write_workbook(file, rows, layout)


_WRITERS: dict[str, Callable[[BinaryIO, Iterable[Row], Layout], None]] = {
    ".jsonl": _jsonl,
    ".csv": _csv,
    ".xlsx": _xlsx,
}
