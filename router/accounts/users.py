"""A user, and the account that is stored for one."""

import unicodedata
from collections.abc import Iterable
from pathlib import PurePath
from typing import Literal, get_args

from pydantic import Field

from personas.keys import as_name
from threads.errors import InputError
from threads.records import Value, encodable, now
from threads.store import schema
from threads.store.rows import Transaction

Role = Literal["viewer", "reviewer", "admin"]
"""Each may do all that those before it may."""
ROLES: tuple[Role, ...] = get_args(Role)
LONGEST_NAME = 200


class User(Value):
    """An account: its role, and the teams whose cases it sees."""

    name: str
    role: Role
    teams: tuple[str, ...] | None = None
    """None is every team."""
    has_password: bool = False

    @property
    def id(self) -> str:
        return user_id(self.name)

    @property
    def described(self) -> str:
        return f"{self.name}: {self.role} of {', '.join(self.teams or ['every team'])}"

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def sees(self, team: str) -> bool:
        return self.teams is None or team in self.teams


KEY_HOLDER = User(name="", role="admin")
"""Whoever has the server's key, while there are no accounts."""


class Account(Value):
    name: str
    role: Role
    teams: tuple[str, ...] | None = None
    password_hash: str | None = Field(default=None, repr=False)
    identity: tuple[str, str] | None = None
    """The OpenID Connect issuer and subject that first signed in to it."""
    created_at: int = Field(default_factory=now)

    @property
    def user(self) -> User:
        has_password = self.password_hash is not None
        return User(name=self.name, role=self.role, teams=self.teams, has_password=has_password)


def user_id(name: str) -> str:
    """Names that differ only in letter case or spacing are one name."""
    return " ".join(unicodedata.normalize("NFKC", encodable(name)).casefold().split())


def clean_name(name: str, what: str = "user's name") -> str:
    name = " ".join(unicodedata.normalize("NFC", name).split())
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise InputError(f"A {what} is 1 to {LONGEST_NAME} printable characters.")
    return name


def clean_role(role: str) -> Role:
    for known in ROLES:
        if known == role.strip().lower():
            return known
    raise InputError(f"There is no role {role!r}. Choose viewer, reviewer or admin.")


def clean_teams(teams: Iterable[str] | None, role: Role) -> tuple[str, ...] | None:
    if teams is None:
        return None
    if role == "admin":
        raise InputError("An admin sees every team, being free to change who does. Name no team.")
    given = [teams] if isinstance(teams, str) else teams
    # `serve --team` takes a folder, whose last part names the team.
    folders = (PurePath(team).name for team in given)
    names = tuple(dict.fromkeys(as_name(clean_name(each, "team's name")) for each in folders))
    if not names:
        raise InputError("Choose at least one team, or all of them.")
    return names


def find_account(tx: Transaction, name: str, *, lock: bool = False) -> Account | None:
    rows = tx.find(schema.users, id=user_id(name), lock=lock)
    return Account.model_validate_json(rows[0]["body"]) if rows else None


def all_accounts(tx: Transaction, *, lock: bool = False) -> list[Account]:
    return [Account.model_validate_json(row["body"]) for row in tx.find(schema.users, lock=lock)]


def save_account(tx: Transaction, account: Account) -> None:
    tx.update(schema.users, {"id": account.user.id}, body=account.model_dump_json())


def has_accounts(tx: Transaction) -> bool:
    return bool(tx.query(schema.users.select().limit(1)))
