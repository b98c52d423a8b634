"""Puts the application on a port, and takes it off again cleanly."""

import asyncio
import logging
import socket
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

import uvicorn

from router.server.app import App
from threads.errors import InputError

_IDLE_SECONDS = 75
"""Longer than clients keep a connection, so that none sends on one as it closes."""
_GRACE_SECONDS = 3
_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def listen(app: App, host: str, port: int, on_ready: Callable[[str], None]) -> None:
    """Serve until interrupted. `on_ready` is given the URL once the models are loaded."""
    with _bind(host, port) as listener:
        address, port = listener.getsockname()[:2]
        for provider in app.names.configured():
            if _leads_to(getattr(provider, "base_url", ""), address, port):
                raise InputError(
                    f"The model {provider.name} is at this server's own address. Point "
                    "OPENAI_BASE_URL (or OLLAMA_HOST) at the model here; only clients point at "
                    "routedesk."
                )
        shown = _EVERYWHERE.get(address, address)
        url = f"http://[{shown}]:{port}" if ":" in shown else f"http://{shown}:{port}"
        # Closing the runner waits for a file that is being read. A second Ctrl-C gets past that.
        with asyncio.Runner() as runner, suppress(KeyboardInterrupt):
            runner.run(_Server(app, lambda: on_ready(url)).prepare_and_serve(listener))


class _Server(uvicorn.Server):
    def __init__(self, app: App, on_ready: Callable[[], None]) -> None:
        config = uvicorn.Config(
            app,
            lifespan="on",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        super().__init__(config)
        self._app = app
        self._on_ready = on_ready

    async def prepare_and_serve(self, listener: socket.socket) -> None:
        # Here a wrong setting is an error with a message; in the lifespan, a traceback.
        await self._app.names.prepare()
        await self.serve([listener])

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Uvicorn would wait for open streams, and log a traceback for each request it cuts off.
        logging.getLogger("uvicorn.error").disabled = True
        await self._app.stop()
        await super().shutdown(sockets)


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family, backlog=2048)
    except (OSError, TypeError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port."
        ) from None
    # Connections inherit it. Without it, each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _leads_to(url: str, address: str, port: int) -> bool:
    with suppress(OSError, ValueError):
        target = urlsplit(url)
        if port == (target.port or {"http": 80, "https": 443}.get(target.scheme)):
            found = {str(each[4][0]) for each in socket.getaddrinfo(target.hostname, port)}
            if address in _EVERYWHERE:
                return any(map(_is_this_machine, found))
            return address in {_EVERYWHERE.get(each, each) for each in found}
    return False


def _is_this_machine(address: str) -> bool:
    """Only an address of its own can be bound."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with suppress(OSError), socket.socket(family) as probe:
        probe.bind((address, 0))
        return True
    return False
