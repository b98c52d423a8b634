import datetime
import io
import os
import secrets

import openpyxl
import pytest
import sqlalchemy
from hypothesis import given, settings
from hypothesis import strategies as st

from analysts.documents import read_bytes
from analysts.tools.catalog import built_in
from analysts.tools.columns import Column
from analysts.tools.context import ToolError
from threads.errors import InputError

SERVERS = {
    "postgresql": ("ROUTEDESK_TEST_POSTGRES", "postgresql+psycopg"),
    "mysql": ("ROUTEDESK_TEST_MYSQL", "mysql+pymysql"),
}
SCHEMA = [
    "CREATE TABLE shops (id INTEGER PRIMARY KEY, name TEXT)",
    "CREATE TABLE sales (n INTEGER, shop INTEGER, FOREIGN KEY (shop) REFERENCES shops (id))",
    "INSERT INTO shops VALUES (1, 'Ng, A'), (2, NULL)",
    "INSERT INTO sales VALUES " + ", ".join(f"({n}, 1)" for n in range(300)),
]
ENDLESS = "SELECT sum(a.n + b.n + c.n + d.n) FROM sales a, sales b, sales c, sales d"


def execute(url, *statements):
    engine = sqlalchemy.create_engine(
        url, poolclass=sqlalchemy.NullPool, isolation_level="AUTOCOMMIT"
    )
    with engine.connect() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


@pytest.fixture(scope="module", params=["sqlite", *SERVERS])
def url(request, tmp_path_factory):
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path_factory.mktemp('sql')}/shop #1.db"
        execute(url, *SCHEMA)
        yield url
        return
    variable, driver = SERVERS[request.param]
    if not os.environ.get(variable):
        pytest.skip(f"{variable} holds no URL")
    server = sqlalchemy.make_url(os.environ[variable]).set(drivername=driver)
    own = server.set(database=f"tools_{secrets.token_hex(6)}")
    execute(server, f"CREATE DATABASE {own.database}")
    execute(own, *SCHEMA)
    yield own.set(drivername=request.param).render_as_string(hide_password=False)
    execute(server, f"DROP DATABASE {own.database}")


@pytest.fixture
def sql(call, url):
    async def sql(name, seconds="15", **arguments):
        given = {"settings": {"database": url, "query_seconds": seconds}}
        return await call(name, given, **arguments)

    return sql


async def test_tables_and_their_keys_are_described(sql, url):
    assert await sql("list_tables") == f"Dialect: {url.partition(':')[0]}\nTables: sales, shops"
    schema = await sql("table_schema", table='"SALES"')
    assert "n INTEGER" in schema
    assert "FOREIGN KEY (shop) REFERENCES shops (id)" in schema
    assert schema.endswith("n,shop\n0,1\n1,1\n2,1\n(3 rows)")
    with pytest.raises(ToolError, match="There are: sales, shops"):
        await sql("table_schema", table="shops; DROP TABLE sales")


async def test_a_query_runs_as_a_model_writes_it(sql):
    query = "```sql\nSELECT name, id, id, '5%; :a' AS x FROM shops ORDER BY 2 DESC; -- all\n```"
    expected = 'name,id,id,x\nNULL,2,2,5%; :a\n"Ng, A",1,1,5%; :a\n(2 rows)'
    assert await sql("run_query", query=query) == expected
    assert "valid" in await sql("check_query", query=query)


async def test_checking_plans_without_running(sql):
    assert "valid" in await sql("check_query", query=ENDLESS)
    with pytest.raises(ToolError, match="missing"):
        await sql("check_query", query="SELECT missing FROM sales")


@pytest.mark.parametrize("name", ["check_query", "run_query"])
@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM sales",
        "DROP TABLE sales",
        "CREATE TEMPORARY TABLE t (a INTEGER)",
        "SELECT 1; DELETE FROM sales",
        "SELECT 1; COMMIT; DELETE FROM sales",
        "SET TRANSACTION READ WRITE",
        "WITH d AS (DELETE FROM sales RETURNING n) SELECT * FROM d",
        "WITH d AS (SELECT 1) DELETE FROM sales",
        "ANALYZE DELETE FROM sales",
        "PRAGMA query_only = OFF",
        "ATTACH '{path}' AS other",
        "SELECT 1 INTO OUTFILE '{path}'",
    ],
)
async def test_nothing_but_one_query_is_accepted(sql, name, query, tmp_path):
    with pytest.raises(ToolError):
        await sql(name, query=query.format(path=tmp_path / "out"))
    assert await sql("run_query", query="SELECT count(*) AS n FROM sales") == "n\n300\n(1 row)"
    assert not (tmp_path / "out").exists()


async def test_rows_values_and_time_are_limited(sql):
    output = await sql("run_query", query="SELECT n FROM sales ORDER BY n LIMIT 300")
    assert "\n199\n[cut after 200 rows" in output
    output = await sql("run_query", query=f"SELECT '{'x' * 5000}' AS x FROM sales")
    assert "x [cut at 1,000 characters]" in output
    assert "[cut after 16 rows" in output
    with pytest.raises(ToolError, match=r"time limit of 0\.2 seconds"):
        await sql("run_query", seconds="0.2", query=ENDLESS)


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
async def test_sqlite_reads_json_but_copies_nothing_out(sql, tmp_path):
    assert "\n3\n" in await sql("run_query", query="SELECT sum(value) FROM json_each('[1,2]')")
    for query in (f"VACUUM INTO '{tmp_path}/copy'", "SELECT zeroblob(900000000)"):
        with pytest.raises(ToolError, match="refused"):
            await sql("run_query", query=query)
    assert not (tmp_path / "copy").exists()


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
async def test_postgresql_stays_read_only_and_timed_whatever_a_query_calls(sql, url):
    execute(
        url.replace("postgresql", "postgresql+psycopg", 1),
        "CREATE FUNCTION wipe() RETURNS void SECURITY DEFINER LANGUAGE sql AS 'DELETE FROM sales'",
    )
    for query, message in [
        ("SELECT wipe()", "in a read-only transaction"),
        ("SELECT set_config('transaction_read_only', 'off', true)", "before any query"),
        ("SELECT set_config('statement_timeout', '0', true), pg_sleep(1) FROM sales", "time limit"),
    ]:
        with pytest.raises(ToolError, match=message):
            await sql("run_query", seconds="1.5", query=query)
    assert "\noff\n" in await sql("run_query", query="SELECT current_setting('is_superuser')")


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
async def test_postgresql_tables_in_other_schemas_are_found(sql, url):
    own = url.replace("postgresql", "postgresql+psycopg", 1)
    execute(own, "CREATE SCHEMA hr", 'CREATE TABLE hr."Staff" AS SELECT true AS paid')
    try:
        assert (await sql("list_tables")).endswith('shops, hr."Staff"')
        assert (await sql("table_schema", table="hr.staff")).endswith("paid\ntrue\n(1 row)")
    finally:
        execute(own, "DROP SCHEMA hr CASCADE")


@pytest.mark.parametrize(
    ("database", "message"),
    [
        ("missing.db", "No such file"),
        ("sqlite:///missing.db", "No such file"),
        ("oracle://me:hunter2@db.invalid/x", "cannot be held read-only"),
        ("postgresql:/me:hunter2@db.invalid/x", "neither a file nor a URL"),
        ("postgresql://me:a@hunter2@db.invalid/x", "%40"),
        ("host=db.invalid password=hunter2", "neither a file nor a URL"),
        ("postgresql://me:hunter2@/x?host={folder}", "cannot be opened|extra"),
    ],
)
def test_the_check_explains_a_bad_database_without_its_password(
    database, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message) as refused:
        built_in("run_query").check({"database": database.format(folder=tmp_path)})
    assert "hunter2" not in str(refused.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "data",
    [
        b'zip,amount,day\n00123,"$1,200.50",2026-03-14\n10001,($200.25),2026-03-04\n2,,\n',
        b"\xef\xbb\xbfSales\r\n\r\nzip;amount;day\r\n00123;1.200,50 $;14.03.2026\r\n"
        b"10001;-200,25 $;04.03.2026\r\n2;n/a;\r\n",
    ],
)
async def test_a_cases_csv_is_queried_however_it_was_saved(call, data):
    given = {"documents": read_bytes("2026 Sales.csv", data)}
    query = "SELECT min(zip) z, sum(amount) a, max(day) d FROM t_2026_sales"
    output = await call("run_query", given, query=query)
    assert output == "z,a,d\n00123,1000.25,2026-03-14\n(1 row)\nNote: t_2026_sales.amount is in $."
    with pytest.raises(ToolError, match="not authorized"):
        await call("run_query", given, query="DELETE FROM t_2026_sales")


async def test_each_sheet_of_a_workbook_is_a_table(call, tmp_path):
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.active.title = "Orders"
    for row in [["code", "price", "day"], ["007", 1.234, datetime.date(2026, 3, 4)]]:
        book.active.append(row)
    book.create_sheet("Q1 plan").append(["goal"])
    book.save(data)
    (tmp_path / "book.xlsx").write_bytes(data.getvalue())
    given = {"settings": {"database": str(tmp_path / "book.xlsx")}}
    assert (await call("list_tables", given)).endswith("Tables: orders, q1_plan")
    output = await call("run_query", given, query="SELECT code, price * 2 p, day FROM orders")
    assert output == "code,p,day\n007,2.468,2026-03-04\n(1 row)"


async def test_an_ambiguous_number_is_pointed_out_until_a_setting_decides(call):
    given = {"documents": read_bytes("t.csv", b"a;b\nx;1.234\ny;2.000\nTotal;3.234\n")}
    output = await call("run_query", given, query="SELECT min(b) FROM t")
    assert "\n1.234\n" in output
    assert "--set decimal=comma" in output
    assert "looks like a total" in output
    given["settings"] = {"decimal": "comma"}
    assert "\n1234\n" in await call("run_query", given, query="SELECT min(b) FROM t")


async def test_with_no_database_the_model_is_told_what_the_user_must_do(call):
    with pytest.raises(ToolError, match="--set database="):
        await call("list_tables")


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        (["007", "12"], None),
        (["+441632960000"], None),
        (["4111111111111111"], None),
        (["1.2.10", "1.3.11"], None),
        (["12E3", "14E5"], None),
        (["$5", "€5"], "mixes $ and €"),
        (["1", "2", "pending"], "'pending'"),
        (["03/04/2026"], "day or month first"),
    ],
)
def test_what_is_not_surely_a_number_or_a_date_stays_as_written(cells, note):
    typed = Column(cells).typed(None)
    assert (typed.type, list(typed.values.values())) == ("TEXT", cells)
    assert note in typed.note if note else typed.note is None


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1),
    st.sampled_from([",.", ".,", " ,", "\u202f,", "'."]),
)
def test_amounts_are_read_back_in_any_locale(cents, marks):
    cells = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    values = Column(cells).typed(None).values
    assert [values[cell] for cell in cells] == [amount / 100 for amount in cents]
