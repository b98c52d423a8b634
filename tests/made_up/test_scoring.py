"""The benchmark's scoring of records against a key."""

from analysts.findings import Finding, Place, Record
from scripts.bench.forms import Count, score


def found(value, status="verified"):
    return Finding(field="any", status=status, value=value)


def read(kind="invoice", rows=(), **values):
    places = (Place(document="a.pdf", page=1),)
    return Record(kind=kind, key=kind, places=places, values=values, tables={"lines": rows})


def key(**values):
    return {"kind": "invoice", "pages": [1], "values": values}


def test_a_value_is_right_wrong_or_missed():
    wanted = key(a="4", b={"accept": ["Doe, Jo", "Jo Doe"]}, c="1.00", d="2.00", e="3.00")
    record = read(
        a=found("4.000"),
        b=found("JO  DOE"),
        c=found("-1.00"),
        d=found("2.00", "unverified"),
        unscored=found("9"),
    )
    assert score([wanted], [record]).values == Count(right=2, wrong=1, missed=2, expected=5)


def test_rows_count_in_any_order_and_equal_rows_each_count():
    wanted = key(lines=[{"amount": amount} for amount in ("5.00", "5.00", "7.00", "8.00")])
    amounts = [found("7"), found("5"), found("7"), found("8", "unverified")]
    tally = score([wanted], [read(rows=[{"amount": amount} for amount in amounts])])
    assert tally.rows == Count(right=2, wrong=1, missed=2, expected=4)


def test_a_wrong_date_beside_a_right_amount_is_counted_apart():
    wanted = key(lines=[{"date": "2025-12-30", "amount": "5.00"}])
    tally = score([wanted], [read(rows=[{"date": found("2026-12-30"), "amount": found("5")}])])
    assert (tally.rows.right, tally.misdated) == (1, 1)


def test_each_key_takes_the_closest_record_of_its_kind_and_the_rest_are_extras():
    records = [read("eob", total=found("3")), read(total=found("2")), read(total=found("1"))]
    tally = score([key(total="3"), key(total="1"), key(total="2")], records)
    assert (tally.values, tally.extras) == (Count(right=2, missed=1, expected=3), 1)
