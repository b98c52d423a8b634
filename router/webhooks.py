"""Sends the outbox to the operator's address, signed by the Standard Webhooks scheme.

Each notice arrives at least once, and those of one case arrive in order.
"""

import asyncio
import base64
import random
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import httpx2
from sqlalchemy import select

from router.blocking import blocking
from router.cases.outbox import Notice
from threads.attempts import http_error
from threads.errors import InputError, describe, log, require_extra
from threads.records import Value
from threads.store.database import Database, Lease
from threads.store.rows import Row, Transaction
from threads.store.schema import outbox, webhook

WAITS = (5, 60, 300, 1_800, 7_200, 18_000, 36_000, 50_400, 72_000, 86_400)
"""In seconds, after each failure. They come to a little over three days."""
TIMEOUT_SECONDS = 20
POLL_SECONDS = 0.5
AT_ONCE = 8

_LEASE = "webhook"
_GONE = 410
_SECRET_HINT = (
    "Set ROUTEDESK_WEBHOOK_SECRET to `whsec_` and 24 to 64 random bytes in base64, such as "
    "`echo whsec_$(openssl rand -base64 32)` prints, and give the receiver the same."
)


class Undelivered(Value):
    id: str
    notice: Notice
    attempts: int
    due_at: int | None
    """None once it has been given up."""
    error: str | None


class Outbox:
    """The notices that a database has yet to deliver."""

    def __init__(self, database: str | Path | Database | None = None) -> None:
        self._database = Database.of(database)

    async def list_async(self, limit: int = 100) -> Sequence[Undelivered]:
        """The oldest first."""
        query = outbox.select().order_by(outbox.c.seq).limit(limit)
        rows = await self._database.read(lambda tx: tx.query(query))
        return [Undelivered(**row, notice=Notice.model_validate_json(row["body"])) for row in rows]

    async def retry_async(self) -> None:
        """Make every notice due now, also those that were given up."""
        await self._database.write(lambda tx: tx.update(outbox, {}, attempts=0, due_at=0))

    async def stop_async(self) -> None:
        """Drop every notice, and queue no more until a webhook is started again."""
        await self._database.write(lambda tx: (tx.delete(webhook), tx.delete(outbox)))

    list = blocking(list_async)
    retry = blocking(retry_async)
    stop = blocking(stop_async)


class Webhook:
    """`secret` may be several, apart by spaces, so that one can be replaced without a gap.

    Neither it nor the address is stored or logged.
    """

    def __init__(self, url: str, secret: str, database: str | Path | Database | None = None):
        require_extra("server", "A webhook", "standardwebhooks")
        from standardwebhooks import Webhook as Signer

        self._url = _address(url)
        self.host = self._url.host
        self._signers = [Signer(_key(each)) for each in secret.split() or [""]]
        self._database = Database.of(database)
        self._is_gone = False

    async def start_async(self) -> None:
        """From now on, every process on this database queues its changes. What waits is due."""

        def work(tx: Transaction) -> None:
            tx.insert(webhook, {"id": 1})
            tx.query(outbox.update().where(outbox.c.due_at > 0).values(due_at=0))

        await self._database.write(work)

    async def deliver_async(self) -> int:
        """Send what is due, unless another process is doing so. Returns how many arrived."""
        if self._is_gone or not await self._database.read(_due):
            return 0
        lease, arrived = Lease(self._database), 0
        try:
            if not await self._database.write(lambda tx: lease.take(tx, _LEASE)):
                return 0
            async with httpx2.AsyncClient(timeout=None, follow_redirects=False) as client:
                while rows := await self._database.read(_due):
                    sent = await asyncio.gather(*(self._send(client, lease, row) for row in rows))
                    arrived += sum(sent)
                    if not all(sent):  # A receiver in trouble gets no more for now.
                        break
        finally:
            await lease.release()
        return arrived

    async def patrol(self) -> None:
        """Deliver until cancelled."""
        while True:
            try:
                await self.deliver_async()
            except Exception as error:
                log.error("The webhook's outbox could not be sent: %s", describe(error))
            await asyncio.sleep(POLL_SECONDS)

    start = blocking(start_async)
    deliver = blocking(deliver_async)

    async def _send(self, client: httpx2.AsyncClient, lease: Lease, row: Row) -> bool:
        asked = None
        try:
            reply = await self._post(client, row["id"], row["body"])
            if reply.is_success:
                await lease.write(lambda tx: tx.delete(outbox, id=row["id"]))
                return True
            cause = f"HTTP {reply.status_code}"
            asked = http_error("The receiver", reply.status_code, reply.headers).retry_after
            if reply.status_code == _GONE and not self._is_gone:
                self._is_gone = True
                log.error("The webhook's receiver is gone (410). No more is sent until a restart.")
        except (httpx2.HTTPError, TimeoutError) as error:
            cause = type(error).__name__  # Its message may quote the address.
        attempts = row["attempts"] + 1
        due_at = _next_attempt(attempts, asked)
        then = "It will be sent again." if due_at else "See `routedesk webhooks`."
        log.warning("The webhook for %s failed: %s. %s", row["case_id"], cause, then)
        failure = {"attempts": attempts, "due_at": due_at, "error": cause}
        await lease.write(lambda tx: tx.update(outbox, {"id": row["id"]}, **failure))
        return False

    async def _post(self, client: httpx2.AsyncClient, id: str, body: str) -> httpx2.Response:
        at = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": id,
            "webhook-timestamp": str(int(at.timestamp())),
            "webhook-signature": " ".join(each.sign(id, at, body) for each in self._signers),
        }
        # As a stream, so that the reply's body is never read.
        posting = client.stream("POST", self._url, content=body, headers=headers)
        async with asyncio.timeout(TIMEOUT_SECONDS), posting as reply:
            return reply


def _due(tx: Transaction) -> list[Row]:
    """Of each case, only the oldest notice that has not been given up."""
    earlier = outbox.alias()
    is_behind = select(earlier.c.seq).where(
        earlier.c.case_id == outbox.c.case_id,
        earlier.c.seq < outbox.c.seq,
        earlier.c.due_at.is_not(None),
    )
    query = outbox.select().where(outbox.c.due_at <= int(time.time()), ~is_behind.exists())
    return tx.query(query.order_by(outbox.c.seq).limit(AT_ONCE))


def _next_attempt(attempts: int, asked: float | None) -> int | None:
    if attempts > len(WAITS):
        return None
    wait = max(WAITS[attempts - 1] * random.uniform(1, 1.2), min(asked or 0, max(WAITS)))
    return int(time.time() + wait)


def _address(url: str) -> httpx2.URL:
    try:
        address = httpx2.URL(url.strip())
        is_web = address.scheme in ("http", "https") and address.host
        if is_web and 0 < (address.port or 1) < 65_536:
            return address
    except (httpx2.InvalidURL, ValueError):
        pass
    raise InputError("The webhook's address must be an http:// or https:// URL.")


def _key(secret: str) -> bytes:
    try:
        text = secret.removeprefix("whsec_").rstrip("=")
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if not (secret.startswith("whsec_") and 24 <= len(key) <= 64):
        raise InputError(f"The webhook has no usable secret. {_SECRET_HINT}")
    return key
