"""Reads a labelled file, and checks its labels before anything is paid for."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from analysts.documents import Document, read_paths, read_text
from analysts.documents.formats import reading, with_unique_names
from analysts.documents.limits import MAX_FILE_BYTES, check
from analysts.documents.tables import Table, read_table
from analysts.findings import Finding
from analysts.findings.names import fold
from personas.errors import choices
from personas.fields import FieldSpec
from personas.keys import as_name
from personas.team import Persona
from router.evaluation.values import Targets, expected_values
from threads.errors import InputError

TEXT, PATH, ANALYST = COLUMNS = ("text", "path", "analyst")
NOBODY = "none"
_FOR_NOBODY = (NOBODY, "nobody", "noanalyst", "noanalystfits", "needsreview")


@dataclass(frozen=True)
class Row:
    line: int
    text: str
    path: str
    analyst: str | None
    """None where nobody should take it, or the file has no such column."""
    values: Mapping[str, tuple[Finding, ...]]
    """What should be found for each field whose cell is filled."""

    def documents(self, folder: Path) -> list[Document]:
        if not (self.text or self.path):
            raise InputError("The row has neither a text nor a path.")
        files = [folder / Path(self.path.replace("\\", "/")).expanduser()] if self.path else []
        typed = [read_text(self.text)] if self.text else []
        return with_unique_names([*read_paths(files), *typed])


@dataclass(frozen=True)
class Labelled:
    folder: Path
    rows: tuple[Row, ...]
    has_routes: bool
    fields: Mapping[str, FieldSpec]
    """By column: a field, a figure or a value of a record."""
    warnings: tuple[str, ...]


def read_labelled(file: str | Path, router: Persona) -> Labelled:
    path = Path(file).expanduser()
    targets = Targets(router)
    declared = [name for name in targets.names if name not in COLUMNS]
    table, warnings = _table(path, declared)
    scored = (name for name in table.header if name not in COLUMNS)
    fields = {name: spec for name in scored if (spec := targets.spec(name))}
    if ANALYST not in table.header and not fields:
        raise _lacking(path, table, "a column `analyst`, or one for a field of the team")
    if declared and (unused := [n for n in table.header if n not in (*COLUMNS, *fields)]):
        warnings.append(f"These columns are not fields of the team: {', '.join(unused)}.")
    rows = tuple(_rows(path, table, _spellings(router.analysts), fields))
    if not rows:
        raise InputError(f"{path} has a header and no rows. Add a row for each case.")
    return Labelled(path.parent, rows, ANALYST in table.header, fields, tuple(warnings))


def _table(path: Path, fields: Collection[str]) -> tuple[Table, list[str]]:
    if not path.is_file():
        raise InputError(f"Cannot read {path}: there is no such file. Check the path.")
    with reading(str(path)):
        check(path.stat().st_size, MAX_FILE_BYTES, "bytes")
        tables = read_table(path.name, path.read_bytes(), expect=(*COLUMNS, *fields))
    usable = [table for table in tables if {TEXT, PATH} & {*table.header}]
    if not usable:
        raise _lacking(path, tables[0], "a column `text` or `path`")
    first, *others = usable
    skipped = (f"Only the sheet {first.name} is scored, not {other.name}." for other in others)
    return first, [*first.warnings, *skipped]


def _lacking(path: Path, table: Table, wanted: str) -> InputError:
    return InputError(f"{path} needs {wanted}. Its header has: {', '.join(table.header)[:200]}.")


def _rows(
    path: Path, table: Table, spellings: Mapping[str, str | None], fields: Mapping[str, FieldSpec]
) -> Iterator[Row]:
    for line, cells in table.rows:
        row = dict(zip(table.header, cells, strict=True))
        try:
            analyst = _analyst(row[ANALYST], spellings) if ANALYST in row else None
            values = {
                name: expected_values(name.rpartition(".")[2], spec, row[name])
                for name, spec in fields.items()
                if row[name]
            }
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        yield Row(line, row.get(TEXT, ""), row.get(PATH, ""), analyst, values)


def _spellings(names: Collection[str]) -> dict[str, str | None]:
    """Each name as it is, and as its letters and digits where those are enough to tell it."""
    folded = [fold(name) for name in names]
    loose = {key: name for key, name in zip(folded, names, strict=True) if folded.count(key) == 1}
    return {**dict.fromkeys(_FOR_NOBODY), **loose, **{name: name for name in names}}


def _analyst(label: str, spellings: Mapping[str, str | None]) -> str | None:
    for key in filter(None, (as_name(label), fold(label))):
        if key in spellings:
            return spellings[key]
    names = dict.fromkeys(filter(None, spellings.values()))
    fault = f"the router has no analyst `{label[:80]}`" if label else "the analyst is missing"
    hint = choices(as_name(label), names)
    raise InputError(f"{fault}. {hint} Write `{NOBODY}` where no analyst should fit.")
