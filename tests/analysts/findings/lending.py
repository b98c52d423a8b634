"""A small lending team, and records made by hand, for the tests of records."""

from analysts.findings import Correction, Finding, Place, Record, assess, pinned
from personas.findings import Declarations
from personas.references import reference_faults

KINDS = {
    "application": {
        "person": "borrower",
        "fields": {"borrower": "name", "total": "money"},
        "tables": {"income": {"amount": "money"}},
    },
    "pay_stub": {
        "person": "employee",
        "identity": ["employer", "paid"],
        "fields": {
            "employee": "name",
            "employer": {"type": "name", "optional": True},
            "paid": "date",
            "gross": "money",
            "net": {"type": "money", "optional": True},
            "frequency": {"type": "choice", "choices": ["weekly", "monthly"], "optional": True},
        },
        "figures": {
            "monthly": 'gross * (52 if first(frequency, "monthly") == "weekly" else 12) / 12'
        },
        "checks": {"net_is_less": "net <= gross"},
    },
    "statement": {
        "person": "holder",
        "identity": ["account", "end"],
        "fields": {
            "holder": "name",
            "account": "text",
            "end": "date",
            "opening": "money",
            "closing": "money",
        },
        "tables": {
            "transactions": {"date": "date", "description": "text", "amount": "signed money"}
        },
        "checks": {"reconciles": "opening + sum(transactions.amount) == closing"},
    },
}


def team(**declared):
    declarations = Declarations(records=KINDS, **declared)
    assert reference_faults(declarations) == []
    return declarations


def finding(name, value, spec, page):
    """A value that starts with `?` is unverified."""
    status = "not_found" if value is None else "unverified" if value[0] == "?" else "verified"
    value = value and value.lstrip("?")
    return Finding(
        field=name, status=status, type=spec.type, value=value, document="a.pdf", page=page
    )


def record(kind, page, doubts=None, **given):
    spec = team().records[kind]
    tables = {
        table: tuple(
            {c: finding(c, v, columns[c], page) for c, v in zip(columns, row, strict=True)}
            for row in given[table]
        )
        for table, columns in spec.tables.items()
        if given.get(table) is not None
    }
    return Record(
        kind=kind,
        key=f"{kind}:{page}",
        places=(Place(document="a.pdf", page=page),),
        values={name: finding(name, given.get(name), s, page) for name, s in spec.fields.items()},
        tables=tables,
        doubts=doubts or {},
    )


def stub(page=1, employee="Ana Nunez", gross="3000.00", paid="2026-03-31", **more):
    return record("pay_stub", page, employee=employee, gross=gross, paid=paid, **more)


ROWS = (
    ("2026-03-02", "ACME PAYROLL", "2000.00"),
    ("2026-03-05", "Rent", "-900.00"),
    ("2026-03-09", "Wire from R. Vale", "18000.00"),
)


def statement(page=7, **changes):
    values = {"holder": "Ana Nunez", "account": "****1234", "end": "2026-03-31"}
    values |= {"opening": "100.00", "closing": "19200.00", "transactions": ROWS}
    return record("statement", page, **values | changes)


def corrected(declarations, records, *changes):
    """The assessment after these corrections, and the corrections as they would be stored."""
    made = []
    for field, value in changes:
        before = assess(declarations, [], made, records)
        stored = pinned(Correction(field=field, value=value, by="Reviewer"), before)
        made.append(Correction.model_validate_json(stored.model_dump_json()))
    return assess(declarations, [], made, records), made


def figures(assessment):
    return {figure.name: figure.value for figure in assessment.figures}
