import asyncio
import signal
import subprocess
import sys
from contextlib import contextmanager

import psycopg
import pytest
from sqlalchemy import make_url

from tests.router.batch.batches import until
from tests.router.batch.cluster import cluster
from threads.errors import InputError, LeaseLostError
from threads.store import schema
from threads.store.database import Database, Lease, is_held

HOLDER = """
import asyncio, sys
from threads.store.database import Database
from threads.store.database import Lease

lease = Lease(Database(sys.argv[1]))
asyncio.run(lease.database.write(lambda tx: lease.take(tx, "case")))
wait = lambda tx=None: (print("holding", flush=True), input())
try:
    asyncio.run(lease.write(wait)) if sys.argv[2] == "inside" else wait()
except Exception as error:
    print(type(error).__name__)
"""


@contextmanager
def holder(url, where="outside"):
    """A process that holds a lease, and waits inside or outside a transaction."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDER, url, where], **pipes) as process:
        try:
            assert process.stdout.readline() == "holding\n"
            yield process
        finally:
            process.kill()


def held(database):
    return asyncio.run(database.read(lambda tx: is_held(database, tx, "case")))


def take(lease):
    return asyncio.run(lease.database.write(lambda tx: lease.take(tx, "case")))


def test_a_killed_process_frees_its_leases_without_waiting_for_them_to_lapse(postgres, monkeypatch):
    monkeypatch.setenv("ROUTEDESK_LEASE_SECONDS", "3600")
    database = Database(postgres)
    with holder(postgres):
        assert held(database)
    until(lambda: not held(database), seconds=30)


def test_a_process_paused_inside_a_transaction_loses_its_lease(postgres, monkeypatch):
    monkeypatch.setenv("ROUTEDESK_LEASE_SECONDS", "1")
    lease = Lease(Database(postgres))
    with holder(postgres, "inside") as process:
        process.send_signal(signal.SIGSTOP)
        until(lambda: take(lease))
        process.send_signal(signal.SIGCONT)
        assert process.communicate("\n")[0] == f"{LeaseLostError.__name__}\n"


@pytest.mark.parametrize("mode", ["fast", "crash"])
def test_a_restart_gives_holders_a_whole_lease_to_return(mode, monkeypatch):
    monkeypatch.setenv("ROUTEDESK_LEASE_SECONDS", "3600")
    with cluster() as server, holder(server.url):
        database = Database(server.url)
        assert held(database)
        if mode == "crash":
            server.crash()
        else:
            server.stop()
            server.start()
        assert held(database) and not take(Lease(database))


def test_a_lease_let_go_during_an_outage_is_freed_after_it(monkeypatch):
    monkeypatch.setattr("threads.store.database.PATIENCE_SECONDS", 0)
    with cluster() as server:
        lease = Lease(Database(server.url))
        assert take(lease)
        server.stop()
        asyncio.run(lease.release())
        server.start()
        until(lambda: not held(lease.database))


async def test_a_commit_whose_answer_was_lost_does_not_look_like_a_takeover(postgres):
    lease = Lease(Database(postgres))
    await lease.database.write(lambda tx: lease.take(tx, "case"))

    def close(tx):
        tx.insert(schema.places, {"name": "result", "seq": 1})
        lease.drop(tx)
        tx.connection.exec_driver_sql("COMMIT")
        tx.connection.connection.driver_connection.close()
        return "closed"

    assert await lease.write(close) == "closed"


@pytest.mark.parametrize("password", ["hunter2", "a@hunter2", "a/hunter2", "%zzhunter2"])
def test_an_error_never_shows_the_password(postgres, password):
    url = make_url(postgres)
    with pytest.raises(InputError) as caught:
        Database(f"postgresql://{url.username}:{password}@{url.host}:{url.port}/absent")
    assert "hunter2" not in str(caught.value)


def test_another_programs_tables_are_left_alone(postgres):
    with psycopg.connect(postgres) as connection:
        connection.execute("CREATE TABLE cases (id int)")
    with pytest.raises(InputError, match="belongs to another program"):
        Database(postgres.replace("postgresql:", "postgresql+psycopg:"))
