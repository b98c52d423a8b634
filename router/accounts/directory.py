"""`Accounts`: add, change and remove users and their tokens, and tell who someone is."""

import hmac
import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path

from router.accounts import passwords, tokens
from router.accounts.tokens import Token
from router.accounts.users import (
    KEY_HOLDER,
    Account,
    User,
    all_accounts,
    clean_name,
    clean_role,
    clean_teams,
    find_account,
    has_accounts,
    save_account,
    user_id,
)
from router.blocking import blocking
from router.cases.audit import Actor
from threads.errors import ConflictError, InputError, NotFoundError
from threads.records import now
from threads.store import schema
from threads.store.database import Database
from threads.store.rows import Transaction

MOST_DAYS = 3650


class Accounts:
    """Each change goes into the audit log as an act of `actor`, in the same transaction."""

    def __init__(
        self, database: str | Path | Database | None = None, actor: Actor | None = None
    ) -> None:
        self._database = Database.of(database)
        self._actor = actor or Actor.here()

    async def users_async(self) -> Sequence[User]:
        users = (account.user for account in await self._database.read(all_accounts))
        return sorted(users, key=lambda user: user.id)

    async def user_async(self, name: str) -> User:
        return (await self._database.read(lambda tx: _existing(tx, name, lock=False))).user

    async def add_async(
        self,
        name: str,
        role: str,
        *,
        teams: Iterable[str] | None = None,
        password: str | None = None,
    ) -> User:
        """With no password, the user has only OpenID Connect and tokens."""
        account = Account(name=clean_name(name), role=clean_role(role))
        account = account.but(
            teams=clean_teams(teams, account.role),
            password_hash=None if password is None else await passwords.hashed(password),
        )

        def work(tx: Transaction) -> None:
            row = {"id": account.user.id, "body": account.model_dump_json()}
            if not tx.insert(schema.users, row):
                raise ConflictError(
                    f"{_existing(tx, name).name} has an account already. Change it, or choose "
                    "another name."
                )
            tx.delete(schema.sessions, user_id=KEY_HOLDER.id)
            self._actor.log(tx, "added a user", detail=account.user.described)

        await self._database.write(work)
        return account.user

    async def change_async(
        self, name: str, role: str, *, teams: Iterable[str] | None = None
    ) -> User:
        """Set what a user may do and see. It holds from their next request."""
        new_role = clean_role(role)
        new_teams = clean_teams(teams, new_role)

        def work(tx: Transaction) -> User:
            if new_role != "admin":
                self._keep_an_admin(tx, name)
            account = _existing(tx, name).but(role=new_role, teams=new_teams)
            save_account(tx, account)
            _unassign(tx, account.user, keeping=new_teams if account.user.may("reviewer") else ())
            self._actor.log(tx, "changed a user", detail=account.user.described)
            return account.user

        return await self._database.write(work)

    async def set_password_async(self, name: str, password: str) -> None:
        """It ends the user's sessions, and any wait after failed tries."""
        hashed = await passwords.hashed(password)

        def work(tx: Transaction) -> None:
            account = _existing(tx, name)
            save_account(tx, account.but(password_hash=hashed))
            tx.delete(schema.sessions, user_id=account.user.id)
            passwords.forgive(tx, account.user.id)
            self._actor.log(tx, "set a password", detail=account.name)

        await self._database.write(work)

    async def remove_async(self, name: str) -> User:
        """With their sessions and tokens. Their open cases go back to nobody."""

        def work(tx: Transaction) -> User:
            self._keep_an_admin(tx, name)
            user = _existing(tx, name).user
            tx.delete(schema.users, id=user.id)
            for table in (schema.sessions, schema.tokens):
                tx.delete(table, user_id=user.id)
            _unassign(tx, user, keeping=())
            self._actor.log(tx, "removed a user", detail=user.name)
            return user

        return await self._database.write(work)

    async def add_token_async(
        self, name: str, label: str = "", *, days: int | None = None
    ) -> tuple[Token, str]:
        """The token and its secret, which is stored nowhere."""
        if days is not None and not 1 <= days <= MOST_DAYS:
            raise InputError(f"A token lasts 1 to {MOST_DAYS:,} days, or until it is revoked.")
        label = clean_name(label, "token's label") if label.strip() else ""
        draft = Token(user=name, label=label, expires_at=days and now() + days * 86_400)
        secret = f"rdt_{secrets.token_urlsafe(32)}"

        def work(tx: Transaction) -> Token:
            owner = _existing(tx, name).user
            token = draft.but(user=owner.name)
            tokens.add(tx, token, owner, secret)
            self._actor.log(tx, "made a token", detail=f"{token.id} of {owner.name}")
            return token

        return await self._database.write(work), secret

    async def tokens_async(self, name: str | None = None) -> Sequence[Token]:
        def work(tx: Transaction) -> list[Token]:
            if name is None:
                return tokens.find(tx)
            return tokens.find(tx, user_id=_existing(tx, name, lock=False).user.id)

        return await self._database.read(work)

    async def revoke_async(self, token: str) -> Token:
        """By its id, or by its secret, which may be all that is known of one that has leaked."""

        def work(tx: Transaction) -> Token:
            by_secret = tokens.find(tx, digest=tokens.digest(token))
            for found in by_secret or tokens.find(tx, id=user_id(token)):
                tx.delete(schema.tokens, id=found.id)
                self._actor.log(tx, "revoked a token", detail=f"{found.id} of {found.user}")
                return found
            raise NotFoundError("token", token if token.startswith("token_") else "…")

        return await self._database.write(work)

    async def bearer_async(self, secret: str, key: str) -> User | None:
        """The owner of a token or, only while there are no accounts, the holder of the key."""
        is_key = hmac.compare_digest(tokens.digest(secret), tokens.digest(key))
        return await self._database.read(
            lambda tx: KEY_HOLDER if is_key and not has_accounts(tx) else tokens.bearer(tx, secret)
        )

    async def check_password_async(self, name: str, password: str) -> Account | None:
        """Raises `SlowDownError`, without looking at the password, after too many failures."""
        tries = passwords.Tries(user_id(name), self._actor.address)
        await self._database.write(tries.begin)
        account = await self._database.read(lambda tx: find_account(tx, name))
        if await passwords.is_right(password, account.password_hash if account else None):
            await self._database.write(tries.succeed)
            return account
        # A name that has no account may be a password in the wrong field.
        detail = account.name if account else "a name with no account"
        await self._database.write(
            lambda tx: self._actor.log(tx, "failed a sign-in", detail=detail)
        )
        return None

    async def check_identity_async(self, name: str, identity: tuple[str, str]) -> Account | None:
        """The first subject to arrive keeps the account, since a name can pass to someone else."""

        def work(tx: Transaction) -> Account | None:
            account = find_account(tx, name, lock=True)
            known = account and account.identity
            if not account or (known and known[0] == identity[0] and known != identity):
                self._actor.log(tx, "failed a sign-in", detail=f"{name}, by OpenID Connect")
                return None
            save_account(tx, account := account.but(identity=identity))
            return account

        return await self._database.write(work)

    users = blocking(users_async)
    user = blocking(user_async)
    add = blocking(add_async)
    change = blocking(change_async)
    set_password = blocking(set_password_async)
    remove = blocking(remove_async)
    add_token = blocking(add_token_async)
    tokens = blocking(tokens_async)
    revoke = blocking(revoke_async)

    def _keep_an_admin(self, tx: Transaction, name: str) -> None:
        """Whoever can run commands can add one again. People at the desk cannot."""
        admins = [each.user.id for each in all_accounts(tx, lock=True) if each.role == "admin"]
        if self._actor.via != "command" and admins == [user_id(name)]:
            raise ConflictError("This is the only admin. Make someone else an admin first.")


def _existing(tx: Transaction, name: str, *, lock: bool = True) -> Account:
    if account := find_account(tx, name, lock=lock):
        return account
    raise InputError(f"{name!r} has no account. See who has one with: routedesk users list")


def _unassign(tx: Transaction, user: User, *, keeping: Sequence[str] | None) -> None:
    """A case must not wait for someone who can no longer act on it. None keeps every team."""
    if keeping is not None:
        row = schema.listings.c
        lost = (row.assignee == user.name, row.team.not_in(keeping), row.stage != "decided")
        tx.query(schema.listings.update().where(*lost).values(assignee=None))
