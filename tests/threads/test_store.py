import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest

from threads.errors import InputError, StoreError
from threads.store import schema
from threads.store.database import Database, Lease, is_held
from threads.store.rows import get_blob, put_blobs, team_assistants


@pytest.fixture(params=["sqlite", "postgres"])
def address(request, tmp_path):
    return request.getfixturevalue("postgres") if request.param == "postgres" else tmp_path / "a.db"


def place(name):
    return lambda tx: tx.insert(schema.places, {"name": name, "seq": 1})


async def test_bytes_and_text_come_back_as_they_went_in(address):
    database, data, name = Database(address), bytes(range(256)), "100% 'é' \\ :x %(y)s 🙂"
    (digest,) = await database.write(lambda tx: put_blobs(tx, name, data))
    assert await Database(address).read(lambda tx: get_blob(tx, name, digest)) == data
    assert await database.read(lambda tx: tx.find(schema.blobs, case_id="a\0b")) == []


async def test_a_failed_write_undoes_itself_and_no_other(address):
    database = Database(address)

    def bad(tx):
        place("bad")(tx)
        raise KeyError

    writes = [place("a"), bad, place("b"), place("a")]
    results = await asyncio.gather(*map(database.write, writes), return_exceptions=True)
    assert isinstance(results[1], KeyError) and results.count(True) == 2
    assert [row["name"] for row in await database.read(lambda tx: tx.find(schema.places))] == [
        *"ab"
    ]


async def test_a_new_database_may_be_opened_by_several_at_once(address):
    opened = await asyncio.gather(*(asyncio.to_thread(Database, address) for _ in range(4)))
    assert len(await opened[0].read(lambda tx: tx.find(schema.version))) == 1


async def test_of_many_takers_one_gets_a_lease_until_it_lets_go(address):
    leases = [Lease(database) for database in (Database(address), Database(address)) * 4]

    def take(lease):
        return lease.database.write(lambda tx: lease.take(tx, "case"))

    taken = await asyncio.gather(*map(take, leases))
    assert taken.count(True) == 1
    await leases[taken.index(True)].release()
    assert await take(leases[taken.index(False)])


async def test_a_cancelled_taker_leaves_no_lease_behind(address):
    database, begun, go_on, ended = Database(address), *(threading.Event() for _ in range(3))
    lease = Lease(database)

    def take(tx):
        begun.set()
        go_on.wait(30)
        lease.take(tx, "case")
        ended.set()

    async def hold():
        try:
            await database.write(take)
        finally:
            await lease.release()

    task = asyncio.create_task(hold())
    await asyncio.to_thread(begun.wait)
    task.cancel()
    await asyncio.wait([task], timeout=0.2)
    go_on.set()
    await asyncio.wait([task, asyncio.create_task(asyncio.to_thread(ended.wait))])
    await database.write(place("after"))
    assert not await database.read(lambda tx: is_held(database, tx, "case"))


async def test_a_newer_format_is_refused(address):
    await Database(address).write(lambda tx: tx.update(schema.version, {}, format=99))
    with pytest.raises(InputError, match="Upgrade routedesk"):
        Database(address)


async def test_opening_and_reading_do_not_wait_for_a_writer(address, monkeypatch):
    monkeypatch.setattr("threads.store.database.PATIENCE_SECONDS", 0)
    monkeypatch.setattr("threads.store.sqlite.BUSY_SECONDS", 0)

    def read_while_writing(tx):
        place("a")(tx)
        return asyncio.run(Database(address).read(lambda tx: tx.find(schema.places)))

    assert await Database(address).write(read_while_writing) == []


async def test_a_damaged_record_is_named_as_such(address):
    database = Database(address)
    row = {"id": "a", "team": "t", "body": '{"id": "Private'}
    await database.write(lambda tx: tx.insert(schema.assistants, row))
    with pytest.raises(StoreError, match="is damaged") as caught:
        await database.read(lambda tx: team_assistants(tx, "t"))
    assert "Private" not in str(caught.value)


async def test_a_small_write_never_holds_up_the_loop_for_a_busy_database(tmp_path):
    lease = Lease(Database(tmp_path / "a.db"))
    with closing(sqlite3.connect(tmp_path / "a.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        writes = asyncio.gather(lease.write(place("a")), lease.write(place("a")))
        for _ in range(20):
            await asyncio.sleep(0)
        assert not writes.done()
        other.execute("COMMIT")
    assert await writes == [True, False]
