"""Uploaded files at work: read in the background by the usual readers, and searched."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from analysts.documents import Document, Page, read_bytes
from analysts.documents.formats import media_type, reading
from analysts.documents.search import MAX_CHARACTERS, Hit, shared_index
from threads.errors import InputError, describe, log
from threads.hosting import files, stored
from threads.hosting.records import Chunking, Entry, File
from threads.hosting.runner import PATROL_SECONDS
from threads.records import Passage, new_id, now
from threads.store.database import Database, Lease
from threads.store.rows import Transaction

CHARACTERS_A_TOKEN = 4
MAX_NAME = 512
MADE = "assistants_output"
"""The purpose of a file that code made."""


class Library:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, name: str, data: bytes, purpose: str, seconds: int | None) -> File:
        """Keep any file. Whether it can be read shows only once something needs its text."""
        if not data and purpose != MADE:
            raise InputError("The file is empty.")
        if len(name) > MAX_NAME:
            raise InputError(f"The file's name is longer than {MAX_NAME} characters.")
        kind = "application/octet-stream"
        with suppress(InputError), reading(name):
            kind = await asyncio.to_thread(media_type, name, data)
        file = File(
            id=new_id("file").replace("_", "-"),
            name=name,
            size=len(data),
            purpose=purpose,
            media_type=kind,
            created_at=(start := now()),
            expires_at=seconds and start + seconds,
        )
        await self._database.write(lambda tx: files.add(tx, file, data))
        return file

    async def patrol(self) -> None:
        """Until cancelled: read the files that stores wait for, and delete those that expired."""
        while True:
            try:
                late, unread = await self._database.read(
                    lambda tx: (files.expired(tx), files.unread(tx))
                )
                await asyncio.gather(*map(self._delete, late))
                for file_id in unread:
                    await self._settle(file_id)
            except Exception as error:
                log.error("Cannot look after the files: %s", describe(error))
            await asyncio.sleep(PATROL_SECONDS)

    async def documents(self, file_id: str) -> list[Document]:
        file, data = await self._database.read(
            lambda tx: (stored.files.get(tx, file_id), files.content(tx, file_id))
        )
        return await asyncio.to_thread(read_bytes, file.name, data)

    async def search(
        self, queries: Sequence[str], entries: Sequence[Entry], limit: int, least_score: float
    ) -> list[Passage]:
        """The best passages for any of the queries, best first."""
        if sum(entry.size for entry in entries) > MAX_CHARACTERS:
            raise InputError(
                f"One search covers at most {MAX_CHARACTERS:,} bytes of text. Search fewer files."
            )
        names: dict[str, str] = {}

        def load(tx: Transaction) -> dict[Chunking, list[Document]]:
            groups: dict[Chunking, list[Document]] = {}
            for entry in {entry.id: entry for entry in entries}.values():
                for file in stored.files.find(tx, id=entry.id):
                    names[file.id] = file.name
                    pages = (Page(number=1, text=files.text(tx, file.id) or ""),)
                    document = Document(name=file.id, sha256="", pages=pages)
                    groups.setdefault(entry.chunking, []).append(document)
            return groups

        hits = await asyncio.to_thread(_hits, queries, await self._database.read(load), limit)
        return [
            Passage(file_id=h.document, file_name=names[h.document], text=h.text, score=h.score)
            for h in hits
            if h.score >= least_score
        ]

    async def _delete(self, file_id: str) -> None:
        await self._database.write(lambda tx: files.delete(tx, file_id))

    async def _settle(self, file_id: str) -> None:
        lease = Lease(self._database)
        try:
            if await self._database.write(lambda tx: lease.take(tx, file_id)):
                text, problem = await self._read(file_id)
                await lease.write(lambda tx: files.settle(tx, file_id, text, problem))
        finally:
            await lease.release()

    async def _read(self, file_id: str) -> tuple[str, str | None]:
        """A file's text, or why it has none."""
        if known := await self._database.read(lambda tx: files.text(tx, file_id)):
            return known, None
        try:
            documents = await self.documents(file_id)
        except InputError as error:
            return "", str(error)
        if text := "\n\n".join(document.text for document in documents).strip():
            return text, None
        causes = (page.unread for document in documents for page in document.pages if page.unread)
        return "", f"No text was found in the file. {next(causes, '')}".strip()


def _hits(queries: Sequence[str], groups: dict[Chunking, list[Document]], limit: int) -> list[Hit]:
    found = [
        hit
        for chunking, documents in groups.items()
        for query in queries
        for hit in shared_index().search(
            query,
            documents,
            limit=limit,
            chunk_size=chunking.size * CHARACTERS_A_TOKEN,
            overlap=chunking.overlap * CHARACTERS_A_TOKEN,
        )
    ]
    best: dict[tuple[str, str], Hit] = {}
    for hit in sorted(found, key=lambda hit: -hit.score):
        best.setdefault((hit.document, hit.text), hit)
    return list(best.values())[:limit]
