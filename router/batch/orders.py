"""What a batch and its workers agree on. Personas and their files travel; code never does."""

import logging
import os
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

from dbos import error as dbos_errors
from pydantic import ConfigDict
from sqlalchemy import Engine, create_engine

from personas.loader import matching_files, persona_files
from personas.team import BUNDLED, Team
from personas.versions import CODE, code_version, team_version, teams_in
from router.batch.limits import Limits, Prices
from router.cases.records import Setup
from threads.errors import InputError
from threads.records import Value
from threads.store.database import Database
from threads.store.postgres import Postgres
from threads.store.rows import Transaction
from threads.store.schema import leases

APPLICATION = "routedesk"
VERSION = "1"
"""Raise it when an order or a task changes. A worker takes only tasks of its own version."""
WORKFLOW = "work_on_case"
ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
ON_DUTY = "worker/"
"""Each worker holds a lease whose name starts so."""


class PackedTeam(Value):
    """Paths are relative to a folder that holds the team and every team that it uses."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    entry: str
    """The team's folder, or a bundled team's name."""
    version: str
    files: dict[str, bytes]
    code: dict[str, str]
    """For each folder that has code, its version."""

    def unpack(self, root: Path, installed: Mapping[str, Path]) -> str | Path:
        """Write the team under `root`, and return what loads it. `installed` is by code version."""
        for name, data in self.files.items():
            path = _inside(root, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        for name, version in self.code.items():
            if version not in installed:
                raise InputError(
                    f"The team {PurePosixPath(name).name} has a {CODE} or an MCP server, and this "
                    "worker has no identical copy. Install the team's folder there, and start the "
                    "worker with --team FOLDER."
                )
            _link_rest(installed[version], _inside(root, name))
        return _inside(root, self.entry) if self.files else self.entry


def pack(team: Team) -> PackedTeam:
    version = team_version(team)
    own = [each for each in teams_in(team) if not each.folder.is_relative_to(BUNDLED)]
    if not own:
        return PackedTeam(entry=team.source, version=version, files={}, code={})
    root = Path(os.path.commonpath([each.folder.parent for each in own]))

    def name(path: Path) -> str:
        return path.relative_to(root).as_posix()

    return PackedTeam(
        entry=name(team.folder),
        version=version,
        files={name(path): path.read_bytes() for each in own for path in _files(each)},
        code={name(each.folder): code for each in own if (code := code_version(each))},
    )


def _files(team: Team) -> Iterator[Path]:
    yield from persona_files(team.folder)
    for member in team.members.values():
        for pattern in (*member.example_files, *member.knowledge):
            yield from (path for path in matching_files(team.folder, pattern) if path.name != CODE)


def _link_rest(installed: Path, folder: Path) -> None:
    """The code, and whatever it may keep beside itself."""
    for path in set(installed.iterdir()) - set(persona_files(installed)):
        if not (folder / path.name).exists():
            (folder / path.name).symlink_to(path)


def _inside(root: Path, name: str) -> Path:
    path = (root / name).resolve()
    if not path.is_relative_to(root.resolve()) or path.name.lower() == CODE:
        raise InputError(f"A packed team may not hold `{name}`.")
    return path


class Order(Value):
    """All that a worker needs to load a batch's router, apart from code, keys and settings."""

    team: PackedTeam
    setup: Setup
    default_model: str
    limits: Limits
    prices: Prices


class Ticket(NamedTuple):
    """A queued case. It is the workflow's id, and holds nothing of the case's content."""

    batch: str
    run: str
    key: str

    def __str__(self) -> str:
        return "/".join(self)

    @classmethod
    def of(cls, workflow_id: str) -> Self:
        return cls(*workflow_id.split("/"))


def postgres_of(database: Database) -> Postgres:
    if not isinstance(database.backend, Postgres):
        raise InputError(
            "Workers share a PostgreSQL database. Give one with --database postgresql://…, or "
            "run `routedesk batch` alone, which needs no worker on SQLite."
        )
    return database.backend


def queue_engine(database: Database) -> Engine:
    """DBOS gets our connections, so that its locks too end with a process that has lapsed."""
    return create_engine(
        "postgresql+psycopg://",
        creator=postgres_of(database).connect,
        pool_size=4,
        max_overflow=0,
        pool_timeout=120,
        pool_pre_ping=True,
        use_native_hstore=False,
    )


def tame_queue_log() -> None:
    """Send DBOS's warnings where the program's own go, and without their tracebacks."""
    log = logging.getLogger("dbos")
    log.setLevel(logging.WARNING)
    log.handlers, log.propagate = [logging.NullHandler()], True  # With none, DBOS adds its own.
    log.addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """A worker may well end a task that its batch has withdrawn, or has had from another."""
    error = record.exc_info and record.exc_info[1]
    record.msg, record.args, record.exc_info = record.getMessage().partition("\n")[0], (), None
    return not isinstance(error, dbos_errors.DBOSNonExistentWorkflowError)


def workers(database: Database, tx: Transaction) -> dict[str, bool]:
    """Whether each known worker's process is alive."""
    rows = tx.query(leases.select().where(leases.c.name.startswith(ON_DUTY)))
    return {row["process"]: database.backend.is_alive(tx, row["process"]) for row in rows}
