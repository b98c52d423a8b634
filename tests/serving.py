"""Our own Assistants server on a thread, for tests of what runs against one."""

import asyncio
import socket
import threading
from contextlib import contextmanager

import uvicorn

from router.server.app import create_app
from threads.providers.models import Models
from threads.store.database import Database

KEY = "test-key-8086"


@contextmanager
def serving(model, database_path, **options):
    """Yields `(url, key)`. `options` go to `create_app`."""
    app = create_app(Database(database_path), Models(model), KEY, **options)
    config = uvicorn.Config(app, log_config=None, ws="none", lifespan="on", timeout_keep_alive=75)
    server, ready, done = uvicorn.Server(config), threading.Event(), threading.Event()

    # Uvicorn's own loop and shutdown each sleep for a tenth of a second at a time.
    async def serve(listener):
        try:
            config.load()
            server.lifespan = config.lifespan_class(config)
            await server.startup([listener])
        finally:
            ready.set()
        await asyncio.to_thread(done.wait)
        server.servers[0].close()
        await server.lifespan.shutdown()
        for connection in list(server.server_state.connections):
            connection.transport.abort()
        await asyncio.gather(*server.server_state.tasks, return_exceptions=True)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        thread = threading.Thread(target=lambda: asyncio.run(serve(listener)), daemon=True)
        thread.start()
        ready.wait()
        try:
            assert server.started
            yield url, KEY
        finally:
            done.set()
            thread.join(60)
