"""What clients send about files and vector stores, and the records that it makes."""

import operator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from router.server.parsing import Body, Id, Key, Metadata, Piece, ShortText
from threads.hosting.edits import MAX_CODE_FILES
from threads.hosting.files import MAX_STORE_FILES
from threads.hosting.records import Attributes, Chunking, Entry, Supply, VectorStore
from threads.records import Resources, new_id

AttributesBody = Annotated[dict[Key, ShortText | bool | int | float], Field(max_length=16)]
_ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


class Upload(Piece):
    purpose: Literal["assistants", "batch", "fine-tune", "vision", "user_data"]
    seconds: int | None = Field(None, alias="expires_after[seconds]", ge=3600, le=2_592_000)


class Sizes(Piece):
    max_chunk_size_tokens: int = Field(ge=100, le=4096)
    chunk_overlap_tokens: int = Field(ge=0)

    @model_validator(mode="after")
    def _fit(self) -> Self:
        if self.chunk_overlap_tokens > self.max_chunk_size_tokens // 2:
            raise ValueError("the overlap must be at most half of the chunk size")
        return self


class Strategy(Piece):
    type: Literal["auto", "static"] = "auto"
    static: Sizes | None = None

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.type == "static" and not self.static:
            raise ValueError("a static strategy needs 'static'")
        return self

    def chunking(self) -> Chunking:
        if self.type == "auto" or not (sizes := self.static):
            return Chunking()
        return Chunking(size=sizes.max_chunk_size_tokens, overlap=sizes.chunk_overlap_tokens)


class Expiry(Piece):
    anchor: Literal["last_active_at"]
    days: int = Field(ge=1, le=365)


class StoreChange(Body):
    name: Annotated[str, Field(max_length=256)] | None = None
    expires_after: Expiry | None = None
    metadata: Metadata | None = None

    def applied(self, store: VectorStore) -> VectorStore:
        if self.given("name"):
            store = store.but(name=self.name or "")
        if self.given("expires_after"):
            store = store.but(idle_days=self.expires_after.days if self.expires_after else None)
        return store.but(metadata=self.metadata or {}) if self.given("metadata") else store


class NewStore(StoreChange):
    description: ShortText | None = None
    file_ids: list[Id] = Field([], max_length=MAX_STORE_FILES)
    chunking_strategy: Strategy = Field(default_factory=Strategy)

    def records(self) -> tuple[VectorStore, tuple[Entry, ...]]:
        store, chunking = (
            self.applied(VectorStore(id=new_id("vs"))),
            self.chunking_strategy.chunking(),
        )
        entries = (Entry(id=id, store_id=store.id, chunking=chunking) for id in self.file_ids)
        return store, tuple(entries)


class EntryChange(Body):
    attributes: AttributesBody | None = None


class _Filing(EntryChange):
    chunking_strategy: Strategy = Field(default_factory=Strategy)

    def _entry(self, store_id: str, file_id: str) -> Entry:
        chunking, attributes = self.chunking_strategy.chunking(), self.attributes or {}
        return Entry(id=file_id, store_id=store_id, chunking=chunking, attributes=attributes)


class NewEntry(_Filing):
    file_id: Id

    def entry(self, store_id: str) -> Entry:
        return self._entry(store_id, self.file_id)


class NewBatch(_Filing):
    file_ids: list[Id] = Field([], max_length=2000)
    files: list[NewEntry] = Field([], max_length=2000)

    @model_validator(mode="after")
    def _one_list(self) -> Self:
        if bool(self.file_ids) == bool(self.files):
            raise ValueError("give either 'file_ids' or 'files', with at least one file")
        return self

    def entries(self, store_id: str) -> list[Entry]:
        listed = [self._entry(store_id, file_id) for file_id in self.file_ids]
        return listed or [file.entry(store_id) for file in self.files]


class Comparison(Piece):
    type: Literal["eq", "ne", "gt", "gte", "lt", "lte", "in", "nin"]
    key: str
    value: str | bool | int | float | Annotated[list[str | int | float], Field(max_length=1000)]

    def admits(self, attributes: Attributes) -> bool:
        found = attributes.get(self.key)
        if self.type not in _ORDERINGS:
            values = self.value if isinstance(self.value, list) else [self.value]
            same = any(found == value and _kind(found) is _kind(value) for value in values)
            return same == (self.type in ("eq", "in"))
        return _kind(found) is _kind(self.value) and _ORDERINGS[self.type](found, self.value)  # type: ignore[arg-type]


class Compound(Piece):
    type: Literal["and", "or"]
    filters: list["Filter"] = Field(max_length=100)

    def admits(self, attributes: Attributes) -> bool:
        return (all if self.type == "and" else any)(f.admits(attributes) for f in self.filters)


Filter = Annotated[Comparison | Compound, Field(discriminator="type")]


def _kind(value: object) -> type:
    return float if type(value) is int else type(value)


class SearchRanking(Piece):
    ranker: str = "auto"
    score_threshold: float = Field(0, ge=0, le=1)


Query = Annotated[str, Field(min_length=1, max_length=4096)]


class Search(Body):
    query: Query | Annotated[list[Query], Field(min_length=1, max_length=20)]
    rewrite_query: bool = False
    max_num_results: int = Field(10, ge=1, le=50)
    filters: Filter | None = None
    ranking_options: SearchRanking = Field(default_factory=SearchRanking)


class CodeResources(Piece):
    file_ids: list[Id] = Field([], max_length=MAX_CODE_FILES)


class SearchResources(Piece):
    vector_store_ids: list[Id] = Field([], max_length=1)
    vector_stores: list[NewStore] = Field([], max_length=1)

    @model_validator(mode="after")
    def _one_store(self) -> Self:
        if self.vector_store_ids and self.vector_stores:
            raise ValueError("give either 'vector_store_ids' or 'vector_stores'")
        return self


class ResourcesBody(Piece):
    code_interpreter: CodeResources | None = None
    file_search: SearchResources | None = None

    def supply(self) -> Supply:
        code, search = self.code_interpreter, self.file_search
        resources = Resources(
            file_ids=tuple(code.file_ids) if code else None,
            store_ids=tuple(search.vector_store_ids) if search else None,
        )
        if not (search and search.vector_stores):
            return Supply(resources=resources)
        store, entries = search.vector_stores[0].records()
        return Supply(resources=resources.but(store_ids=(store.id,)), store=store, entries=entries)
