"""The webhook, and what survives the server."""

import base64
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from click.testing import CliRunner
from standardwebhooks import Webhook as Verifier
from standardwebhooks import WebhookVerificationError

from router import Cases, Router, webhooks
from router.cli import cli
from router.webhooks import Outbox, Webhook
from tests.model_server import COMMAND
from tests.router.api.peers import KIM, SECRET, client, submit
from tests.router.packets import STATEMENT, lenders, packet, stub
from tests.router.server.serving import KEY, process
from tests.teams import POEM, desk
from threads.errors import InputError

OTHER = "whsec_" + base64.b64encode(b"another secret for the tests 456").decode()
CLEAN = (stub(13, "2,000.00"), STATEMENT)


@pytest.fixture
def router(tmp_path):
    return lambda: Router.load(lenders(tmp_path), model="none")


def started(receiver, secret=SECRET):
    (webhook := Webhook(receiver.url, secret)).start()
    return webhook


def test_each_change_is_told_in_order_whoever_makes_it(either, serve, receiver):
    api = serve(webhook=Webhook(receiver.url, SECRET))
    case = submit(api).json()["case_id"]
    first = receiver.next()
    assert (first["case_id"], first["key"], first["previous_status"]) == (case, "loan-1", None)
    assert (first["status"], receiver.next()["recommendation"]) == ("running", "approve")
    submit(api)
    Cases().correct(case, {"pay_stub[1].gross_pay": "2,500"}, **KIM)
    Cases().correct(case, {"pay_stub[1].gross_pay": "2,600"}, **KIM)
    subprocess.run([*COMMAND, "review", case, "--approve", "--by", "Kim"], check=True)
    Cases().delete(case)
    told = [receiver.next() for _ in range(3)]
    assert [(each["previous_status"], each["status"], each["decision"]) for each in told] == [
        ("completed", "needs_review", None),
        ("needs_review", "completed", "approved"),
        ("completed", "deleted", None),
    ]
    assert not any(b"Ada" in body or b"2,500" in body for _, body in receiver.requests)


def test_a_sign_off_is_told_though_the_status_stays(router, receiver):
    router().analyze(packet(*CLEAN), case="a")
    webhook = started(receiver)
    signed = Cases().sign_off("a", "approved", by="Kim")
    assert webhook.deliver() == 1
    told = receiver.next()
    assert (told["status"], told["decision"]) == ("completed", "approved")
    assert told["revision"] == signed.revision


def test_nothing_is_queued_without_a_webhook(router, receiver):
    router().analyze(packet())
    assert started(receiver).deliver() == 0
    Outbox().stop()
    router().analyze(packet())
    assert Outbox().list() == []


def test_a_failure_is_tried_again_under_the_same_id_and_holds_back_its_case(
    either, router, receiver, caplog
):
    webhook = started(receiver)
    router().analyze(packet(*CLEAN))
    receiver.replies = [(503, {"retry-after": "3600"})]
    assert (webhook.deliver(), webhook.deliver(), len(receiver.requests)) == (0, 0, 1)
    failed, behind = Outbox().list()
    assert (failed.error, behind.attempts) == ("HTTP 503", 0)
    assert failed.due_at >= failed.notice.timestamp.timestamp() + 3599
    assert started(receiver).deliver() == 2
    assert receiver.statuses(2) == ["running", "completed"] and Outbox().list() == []
    assert [headers["webhook-id"] for headers, _ in receiver.requests][:2] == [failed.id] * 2
    assert "HTTP 503" in caplog.text and "kept-quiet" not in caplog.text


def test_what_is_given_up_is_kept_and_can_be_sent_again(router, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "WAITS", (0,))
    webhook = started(receiver)
    router().analyze(packet(*CLEAN))
    receiver.replies = [(500, {})] * 2
    assert [webhook.deliver() for _ in range(4)] == [0, 0, 1, 0]
    assert "given up, after 2 failed (HTTP 500)" in CliRunner().invoke(cli, ["webhooks"]).output
    CliRunner().invoke(cli, ["webhooks", "--retry"])
    assert webhook.deliver() == 1 and receiver.statuses(2) == ["completed", "running"]


@pytest.mark.parametrize("status", [307, 410])
def test_it_goes_nowhere_else_and_stops_for_a_receiver_that_is_gone(router, receiver, status):
    webhook = started(receiver)
    router().analyze(packet(*CLEAN))
    receiver.replies = [(status, {"location": receiver.url + "&moved"})]
    assert (webhook.deliver(), len(receiver.requests)) == (0, 1)
    Outbox().retry()
    assert webhook.deliver() == (0 if status == 410 else 2)


def test_two_senders_send_each_notice_once(either, router, receiver):
    senders = [started(receiver) for _ in range(3)]
    for _ in range(5):
        router().analyze(packet(*CLEAN))
    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(Webhook.deliver, senders)) == len(receiver.requests) == 10


def test_each_secret_verifies_and_none_is_stored(router, receiver):
    webhook = started(receiver, f"{OTHER} {SECRET}")
    router().analyze(packet())
    webhook.deliver()
    headers, body = receiver.requests[0]
    for secret in (SECRET, OTHER):
        assert Verifier(secret).verify(body, headers)["type"] == "case.status_changed"
    with pytest.raises(WebhookVerificationError):
        Verifier(SECRET).verify(body.replace(b"running", b"completed"), headers)
    folder = Path(os.environ["ROUTEDESK_DATABASE"]).parent
    stored = b"".join(path.read_bytes() for path in folder.iterdir() if path.is_file())
    assert SECRET[6:].encode() not in stored and b"kept-quiet" not in stored


def test_a_bad_address_or_secret_is_refused_before_anything_is_sent(receiver):
    for url in ("", "127.0.0.1/hook", "file:///hook", "http://", "http://127.0.0.1:99999"):
        with pytest.raises(InputError, match="http:// or https://"):
            Webhook(url, SECRET)
    for secret in ("", "whsec_", "whsec_c2hvcnQ=", SECRET[6:], f"{SECRET}?", f"{SECRET} x"):
        with pytest.raises(InputError, match="ROUTEDESK_WEBHOOK_SECRET"):
            Webhook(receiver.url, secret)


def test_a_case_and_its_notices_survive_a_kill(either, model_server, receiver, tmp_path):
    settings = model_server.settings | {
        "ROUTEDESK_WEBHOOK_SECRET": SECRET,
        "ROUTEDESK_LEASE_SECONDS": "3",
    }
    options = ["--team", str(desk(tmp_path / "desk")), "--webhook-url", receiver.url]
    database, model_server.hold_at = os.environ["ROUTEDESK_DATABASE"], 3
    receiver.replies = [(500, {})] * 99
    with process(database, *options, **settings) as first, client(first.url, KEY) as api:
        assert submit(api, "k", {"poem.txt": POEM}, "desk", wait=0).status_code == 202
        assert model_server.holding.wait(120)
        first.process.kill()
    receiver.replies = []
    with process(database, *options, **settings) as second, client(second.url, KEY) as api:
        told = receiver.statuses(2)
        result = api.get("/cases/k").json()
    assert told == ["running", "completed"] and "kept-quiet" not in second.banner
    assert (result["status"], result["usage"]["model_calls"]) == ("completed", 3)
    assert len(model_server.requests) == 4
