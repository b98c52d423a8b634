"""Who is acting, and the one way in which an act on a case gets into the audit log.

The desk, the API and the command line only say who acts. The library says what was done, in the
transaction that stores it.
"""

import getpass
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Literal, Self

from router.results import KnownBy
from threads.records import encodable, now
from threads.store.database import Database
from threads.store.rows import Transaction
from threads.store.schema import audit_log, users

Via = Literal["desk", "api", "command"]

_LONGEST = 500


@dataclass(frozen=True)
class Actor:
    name: str
    via: Via
    address: str = ""
    known_by: KnownBy = "name"

    @classmethod
    def here(cls) -> Self:
        """Whoever runs this program. Their login stays in the log, whatever name they give."""
        try:
            login = getpass.getuser()
        except (KeyError, OSError):  # A container's user may have no name.
            return cls("", "command")
        return cls(login, "command", f"login {login}")

    @contextmanager
    def acting(self) -> Iterator[None]:
        """What is done to cases in this block, and in tasks that it starts, is theirs."""
        token = _acting.set(self)
        try:
            yield
        finally:
            _acting.reset(token)

    def log(self, tx: Transaction, act: str, *, case: str = "", detail: str = "") -> None:
        texts = {"by": self.name, "via": self.via, "address": self.address, "act": act}
        texts |= {"case_id": case, "detail": detail}
        tx.insert(audit_log, {"at": now(), **{k: one_line(text) for k, text in texts.items()}})


_acting: ContextVar[Actor | None] = ContextVar("acting", default=None)


def known_by(name: str) -> KnownBy:
    """How it is known that this person is the one who acts."""
    actor = _acting.get()
    return actor.known_by if actor and actor.name == name else "name"


def entry(
    act: str, case_id: str, by: str | None = None, detail: str = ""
) -> Callable[[Transaction], None]:
    """Work that logs an act, if anyone is `acting`. A command is logged once there are accounts."""
    actor = _acting.get()

    def log(tx: Transaction) -> None:
        if actor and (actor.via != "command" or tx.query(users.select().limit(1))):
            replace(actor, name=by or actor.name).log(tx, act, case=case_id, detail=detail)

    return log


async def note(
    database: Database, act: str, case_id: str, by: str | None = None, detail: str = ""
) -> None:
    """For what has no transaction to go with, such as a look or a refusal."""
    if _acting.get():
        await database.write(entry(act, case_id, by, detail))


def one_line(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in encodable(text[:_LONGEST])).strip()
