"""Writes the current format's database, once: python -m tests.threads.formats.make"""

import gzip
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from openai import OpenAI

from router import Router
from router.accounts import Accounts, Actor
from router.webhooks import Webhook
from tests.router.desk.scripted import PACKET
from tests.router.packets import STATEMENT, lenders, packet, stub
from tests.router.python.test_functions import team as functions_team
from tests.serving import serving
from tests.teams import POEM, cast, delegate, desk, write_team
from threads.store.migrations import FORMAT
from threads.testing import ScriptedModel, call


class Crash(BaseException):
    pass


def crash(request):
    raise Crash


def fill(database, folder):
    lead = [
        delegate("ann"),
        "Ann liked it.",
        "For its frog.",
        delegate("ann"),
        crash,
        delegate("ann"),
    ]
    ann = ["A fine frog.", "Paid for.", call("ask_user", question="Which pond?")]
    team = desk(folder / "desk", ann="tools: [ask_user]")
    router = Router.load(team, model=cast(lead=lead, ann=ann), database=database)
    router.analyze(text=POEM, case="finished")
    router.chat("finished", "Why?")
    with suppress(Crash):
        router.analyze(text=POEM, case="interrupted")
    router.analyze(text=POEM, case="waiting")

    loans = Router.load("loans", model="none", database=database)
    loans.analyze(PACKET, case="loan")
    loans.cases.correct("loan", {"income_total": "7,450"}, by="Reviewer", reason="Reissued.")
    loans.cases.sign_off("loan", "approved", by="Reviewer")

    coded = Router.load(lenders(folder), model="none", database=database)
    coded.analyze(packet(), case="packet")
    moved = {"pay_stub[2].gross_pay": "2,500", "page 1": "other"}
    coded.cases.correct("packet", moved, by="Reviewer", reason="Voided.")

    coded.cases.rename("packet", "The Müller file")
    coded.cases.assign("packet", "Reviewer")
    coded.analyze(packet(stub(13, "900.00")), case="living")
    coded.cases.waive("living", "is_paid", by="Reviewer", reason="A short month.")
    coded.cases.sign_off("living", "approved", by="Reviewer")
    coded.add("living", packet(STATEMENT, name="late.txt"), by="Reviewer")
    coded.cases.recheck("living", lenders(folder, lead="routing: all\nreview: always"))
    coded.analyze(packet(), case="gone")
    coded.cases.sign_off("gone", "approved", by="Reviewer")
    coded.cases.delete("gone", by="Reviewer")
    (folder / "pair").mkdir()
    pair = lenders(folder / "pair", lead="routing: all\nsigners: 2")
    Router.load(pair, model="none", database=database).analyze(packet(), case="pair")
    coded.cases.sign_off("pair", "approved", by="Reviewer")
    accounts = Accounts(database, Actor("operator", "command"))
    accounts.add("Reviewer", "reviewer", teams=["loans"], password="a made-up password")
    accounts.add_token("Reviewer", "intake")

    Webhook("http://127.0.0.1/never-called", f"whsec_{'A' * 32}", database).start()
    (folder / "own").mkdir()
    own = Router.load(functions_team(folder / "own"), model="none", database=database)
    own.analyze(packet(), case="functions")

    write = "open('note.txt', 'w').write('A frog.')"
    coder = write_team(folder / "coder", solo="tools: [python, run_query]")
    lines = [call("python", code=write), call("run_query", query="SELECT * FROM n"), "Done."]
    lines += [call("python", code=write.replace("frog", "toad")), "Changed."]
    coding = Router.load(coder, model=cast(solo=lines), database=database)
    coding.analyze(("n.csv", b"n\n3\n"), case="files")
    coding.chat("files", "Make it a toad.")

    said = ("Hello.", call("code_interpreter", code=write), "See sandbox:/mnt/data/note.txt.")
    with serving(ScriptedModel(*said), database) as (url, key):
        client = OpenAI(base_url=url, api_key=key)
        file = client.files.create(file=("pond.txt", POEM.encode()), purpose="assistants")
        store = client.vector_stores.create(name="ponds")
        client.vector_stores.files.create_and_poll(file.id, vector_store_id=store.id)
        thread = client.beta.threads.create(messages=[{"role": "user", "content": "Hi."}])
        greeter = client.beta.assistants.create(model="m", name="greeter", description=thread.id)
        client.beta.threads.runs.create_and_poll(thread_id=thread.id, assistant_id=greeter.id)
        coded = {"assistant_id": greeter.id, "tools": [{"type": "code_interpreter"}]}
        client.beta.threads.create_and_run_poll(**coded)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        fill(folder / "made.db", folder)
        with closing(sqlite3.connect(folder / "made.db")) as connection:
            dump = "\n".join(connection.iterdump()).replace(f"{folder}/", "")
    with Path(__file__).with_name(f"{FORMAT}.sql.gz").open("xb") as out:
        out.write(gzip.compress(dump.encode(), mtime=0))
