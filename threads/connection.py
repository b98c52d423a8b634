"""Chooses where threads live: in the local database, or on an Assistants server."""

from threads.local import LocalService
from threads.prices import Prices
from threads.providers.models import Models
from threads.service import Service
from threads.store.database import Database


def open_service(
    database: Database, models: Models, assistants_url: str | None, prices: Prices | None = None
) -> Service:
    if not assistants_url:
        return LocalService(database, models, prices or Prices())
    from threads.remote import RemoteService

    return RemoteService(assistants_url, models.window, prices)
