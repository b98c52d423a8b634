"""Tokens, with which a program acts as a user under `/api`."""

import hashlib

from pydantic import Field

from router.accounts.users import User, find_account
from threads.records import Value, new_id, now
from threads.store import schema
from threads.store.rows import Transaction


class Token(Value):
    """All but its secret."""

    id: str = Field(default_factory=lambda: new_id("token"))
    user: str
    label: str
    created_at: int = Field(default_factory=now)
    expires_at: int | None = None


def add(tx: Transaction, token: Token, owner: User, secret: str) -> None:
    row = {"id": token.id, "digest": digest(secret), "user_id": owner.id}
    tx.insert(schema.tokens, {**row, "body": token.model_dump_json()})


def find(tx: Transaction, **where: str) -> list[Token]:
    rows = tx.find(schema.tokens, lock=False, **where)
    return [Token.model_validate_json(row["body"]) for row in rows]


def bearer(tx: Transaction, secret: str) -> User | None:
    """As the account now stands, so that a change of role reaches its tokens at once."""
    for token in find(tx, digest=digest(secret)):
        is_good = token.expires_at is None or token.expires_at > now()
        if is_good and (account := find_account(tx, token.user)):
            return account.user
    return None


def digest(secret: str) -> str:
    """A random secret is too long to guess, so it needs no slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
