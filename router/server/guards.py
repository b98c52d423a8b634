"""What an HTTP request must pass: the key, the size of a body, and a reply to any error."""

import hmac
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from router.server.refusals import RequestError, refusal
from threads.errors import describe, log


@dataclass(frozen=True)
class ErrorReplies:
    """Turns an error into a reply, so that no traceback reaches the log."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = False

        async def watch(message: Message) -> None:
            nonlocal started
            started = True
            await send(message)

        try:
            await self.app(scope, receive, watch)
        except ClientDisconnect:
            pass
        except Exception as error:
            if started:
                log.error("A reply broke off: %s", describe(error))
            else:
                await refusal(error)(scope, receive, send)


@dataclass(frozen=True)
class KeyCheck:
    app: ASGIApp
    key: str = field(repr=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if is_api(scope):
            scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
            right = hmac.compare_digest(given.strip().encode("latin-1"), self.key.encode())
            if scheme.lower() != "bearer" or not right:
                raise RequestError(
                    "Incorrect API key provided. Send this server's key, which is its "
                    "ROUTEDESK_API_KEY or the one that it printed, as 'Authorization: Bearer KEY'.",
                    code="invalid_api_key",
                    status=401,
                )
        await self.app(scope, receive, send)


@dataclass(frozen=True)
class SizeCheck:
    """Refuses by the declared length before any is read, and otherwise as the body comes."""

    app: ASGIApp
    max_body: int
    max_upload: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, size = Headers(scope=scope), 0
        is_form = headers.get("content-type", "").lower().startswith("multipart/form-data")
        takes_files = scope["path"] == "/v1/files" or not is_api(scope)
        limit = self.max_upload if is_form and takes_files else self.max_body

        async def count() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            _check(size, limit)
            return message

        _check(int(headers.get("content-length", 0)), limit)
        await self.app(scope, count, send)


def is_api(scope: Scope) -> bool:
    return f"{scope['path']}/".startswith("/v1/")


def _check(size: int, limit: int) -> None:
    if size > limit:
        raise RequestError(
            f"The request body is larger than {limit:,} bytes. Send less at a time.",
            code="request_too_large",
            status=413,
        )
