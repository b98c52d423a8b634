"""Errors in the form that clients of the Assistants API expect."""

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from threads.errors import InputError, NotFoundError, ServiceError, StoreError, describe, log


class RequestError(InputError):
    """A request that is refused, with the `param` and `code` that clients can act on."""

    def __init__(
        self, message: str, param: str | None = None, code: str | None = None, status: int = 400
    ) -> None:
        super().__init__(message)
        self.param = param
        self.code = code
        self.status = status


def foreseen(error: Exception) -> RequestError | None:
    """With its status, unless it is a fault of the server's own."""
    match error:
        case RequestError():
            return error
        case NotFoundError():
            return RequestError(str(error), status=404)
        case InputError():
            return RequestError(str(error))
        case HTTPException():
            return RequestError(error.detail, status=error.status_code)
        case ServiceError():
            return RequestError(str(error), status=502)
    return None


def refusal(error: Exception) -> Response:
    """Only a fault of the server's own is logged, and its details stay out of the reply."""
    if known := foreseen(error):
        return _reply(known.status, str(known), known.param, known.code)
    log.error("A request failed: %s", describe(error))
    if isinstance(error, StoreError):
        return _reply(503, "The server cannot use its database. Its log says why.")
    return _reply(500, "The request met a fault. The server's log names it.")


def error_object(
    message: str, kind: str, param: str | None = None, code: str | None = None
) -> dict[str, str | None]:
    return {"message": message, "type": kind, "param": param, "code": code}


def _reply(
    status: int, message: str, param: str | None = None, code: str | None = None
) -> Response:
    kind = "invalid_request_error" if status < 500 else "server_error"
    # The SDK would repeat a 500 with no idempotency key, which could double a message.
    headers = {401: {"www-authenticate": "Bearer"}, 500: {"x-should-retry": "false"}}
    error = error_object(message, kind, param, code)
    return JSONResponse({"error": error}, status, headers.get(status))
