"""Who is signed in. It is in the database, so it outlasts a restart and holds on every server."""

import hmac
import secrets
from dataclasses import dataclass

from sqlalchemy import select

from router.accounts.tokens import digest
from router.accounts.users import KEY_HOLDER, Account, User, find_account, has_accounts
from router.cases.audit import Actor
from threads.errors import ConflictError
from threads.records import Value, now
from threads.store.database import Database
from threads.store.rows import Transaction
from threads.store.schema import failed_tries, sessions, unsent_forms

SESSION_SECONDS = 12 * 3600
INVITATION_SECONDS = 3600
UNSENT_SECONDS = 3600
MOST_UNSENT = 200
"""A stranger can send one, so only the newest are kept."""


@dataclass
class Session:
    user: User
    name: str
    """The user's name or, for the key's holder, the name that they last typed."""


class UnsentForm(Value):
    """What was typed into a form that came after its session had ended."""

    typed: dict[str, str]
    had_files: bool = False
    is_too_long: bool = False


class Sessions:
    """A browser's token is random, and only digests of it are stored."""

    def __init__(self, database: Database, key: str) -> None:
        self._database = database
        self._key = key
        self._invitations: dict[str, int] = {}

    async def has_accounts(self) -> bool:
        return await self._database.read(has_accounts)

    def is_key(self, given: str) -> bool:
        return hmac.compare_digest(digest(given.strip()), digest(self._key))

    def invite(self) -> str:
        """It stands for the key, on this server only."""
        token = new_token()
        self._invitations[digest(token)] = now() + INVITATION_SECONDS
        return token

    def is_invitation(self, token: str) -> bool:
        return self._invitations.get(digest(token), 0) > now()

    async def open(self, account: Account | None, earlier: str, actor: Actor, how: str) -> str:
        """For an account, or for the key's holder. The token replaces the browser's `earlier`."""
        token = new_token()
        name = digest(token) if account else self._keyed(token)
        row = {"digest": name, "user_id": account.user.id if account else "", "name": ""}

        def work(tx: Transaction) -> None:
            stored = account and find_account(tx, account.name, lock=True)
            if stored != account or (not account and has_accounts(tx)):
                raise ConflictError("The accounts have just changed. Sign in again.")
            self._end(tx, earlier)
            tx.insert(sessions, {**row, "expires_at": now() + SESSION_SECONDS})
            tx.update(unsent_forms, {"browser": digest(earlier)}, browser=digest(token))
            actor.log(tx, "signed in", detail=how)

        await self._database.write(work)
        await self._database.write(sweep)
        return token

    async def find(self, token: str) -> Session | None:
        def work(tx: Transaction) -> Session | None:
            is_keyed = not has_accounts(tx)
            for row in tx.find(sessions, digest=self._keyed(token) if is_keyed else digest(token)):
                if row["expires_at"] <= now():
                    return None
                if is_keyed:
                    return Session(KEY_HOLDER, row["name"])
                if account := find_account(tx, row["user_id"]):
                    return Session(account.user, account.name)
            return None

        return await self._database.read(work)

    async def remember(self, token: str, name: str) -> None:
        where = {"digest": self._keyed(token)}
        await self._database.write(lambda tx: tx.update(sessions, where, name=name))

    async def close(self, token: str, actor: Actor) -> None:
        def work(tx: Transaction) -> None:
            tx.delete(unsent_forms, browser=digest(token))
            if self._end(tx, token):
                actor.log(tx, "signed out")

        await self._database.write(work)

    async def keep(self, token: str, form: UnsentForm) -> str:
        """For this browser alone. Returns the form's id."""
        id, seq = new_token(), unsent_forms.c.seq
        row = {"id": id, "browser": digest(token), "body": form.model_dump_json()}
        newest = select(seq).order_by(seq.desc()).limit(MOST_UNSENT)

        def work(tx: Transaction) -> None:
            tx.insert(unsent_forms, {**row, "expires_at": now() + UNSENT_SECONDS})
            tx.query(unsent_forms.delete().where(seq.not_in(newest)))

        await self._database.write(work)
        return id

    async def kept(self, token: str, id: str) -> UnsentForm | None:
        where = {"id": id, "browser": digest(token)}
        rows = await self._database.read(lambda tx: tx.find(unsent_forms, lock=False, **where))
        fresh = (row["body"] for row in rows if row["expires_at"] > now())
        return next(map(UnsentForm.model_validate_json, fresh), None)

    async def forget(self, token: str, id: str) -> None:
        await self._database.write(lambda tx: tx.delete(unsent_forms, id=id, browser=digest(token)))

    def _end(self, tx: Transaction, token: str) -> bool:
        return any(tx.delete(sessions, digest=name) for name in (digest(token), self._keyed(token)))

    def _keyed(self, token: str) -> str:
        """A session that the key opened ends when the key changes."""
        return derived(token, f"key {self._key}")


def new_token() -> str:
    return secrets.token_hex(24)


def derived(token: str, purpose: str) -> str:
    """A secret that only the holder of the token can make, and that tells nothing of it."""
    key, message = (text.encode(errors="replace") for text in (token, purpose))
    return hmac.digest(key, message, "sha256").hex()


def sweep(tx: Transaction) -> None:
    for table in (sessions, unsent_forms, failed_tries):
        tx.query(table.delete().where(table.c.expires_at <= now()))
