"""Turn what went wrong with a server into a `ServiceError`: cause, cure and whether to retry."""

import json
import re
import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress

from threads.attempts import http_error
from threads.errors import FailureCode, ServiceError
from threads.providers.endpoint import Endpoint
from threads.secrets import redact

_QUOTE_LENGTH = 300
_NO_QUOTA = re.compile(
    r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_exceeded|credit balance is"
    r"|requestsperday"
)
_BAD_KEY = re.compile(r"invalid_api_key|api key (is )?(not valid|expired)|pass a valid api key")
_NO_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|(invalid|unknown) model|model identifier is invalid"
    r"|not_found_error\s+model:"
    r"|\bmodels?\b\S* (\S+ )?(does not exist|(is )?not found)"
)
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|prompt is too long"
    r"|exceeds? .{0,30}(context (size|window|length)|maximum number of tokens)"
    r"|context size has been exceeded|input is too long"
)
_NO_IMAGES = re.compile(
    r"(image|vision|multimodal).{0,40}(not|only) supported|not a multimodal"
    r"|not support.{0,20}(image|vision|multimodal)|required for image input"
)
_NO_ROUTE = re.compile(r"operationnotsupported|operation is unsupported|with responses api")
_NO_TOOLS = re.compile(r"--jinja|--enable-auto-tool-choice|does not support tools")
# Errors inside a 200 have no status, so their code or type stands in for one.
_INVALID = re.compile(r"invalid_|content_(filter|policy)|image_")
_UNREACHABLE = (ConnectionRefusedError, socket.gaierror)
_LIKE_A_SECRET = re.compile(r"\b(sk-|eyJ|ya29\.)[\w*.-]+|(?<=://)[^/\s]+(?=@)")
_LABELS = ("code", "type", "param", "details")
_DELAY = re.compile(r"retrydelay\W+(\d{1,9}(?:\.\d+)?)s")
_FORM_IN_DISGUISE = re.compile(r"jinja|must alternate|role not supported|no endpoints found that")
# Assistants clients run again when a failure's message holds one of these.
RERUN_PHRASES = re.compile(
    r"rate limit|something went wrong|the server had an error processing your request", re.I
)


class Complaint(Exception):
    """What a server said was wrong, in whichever shape it said it. It may hold secrets.

    It has no status of its own if it came inside an answer that began well.
    """

    def __init__(
        self, body: object, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        self.message, labels = _said(body)
        self.status = _status_in(labels) if status is None else status
        self.text = f"{labels} {self.message[:4000]}".lower()
        """The message and its labels together, in lower case, for matching."""
        self.headers = headers or {}

    @property
    def is_about_the_request(self) -> bool:
        """Whether another form of it might be taken. llama.cpp calls a template's refusal a 500."""
        if any(lasting.search(self.text) for lasting in (_NO_QUOTA, _BAD_KEY, _OVERFLOW)):
            return False
        return self.status in (400, 422) or bool(_FORM_IN_DISGUISE.search(self.text))

    @property
    def delay(self) -> float | None:
        """Gemini asks for a wait in its body, and not in a header."""
        asked = _DELAY.search(self.text)
        return float(asked[1]) if asked else None


def _said(body: object, depth: int = 0) -> tuple[str, str]:
    """The message, and the labels beside it."""
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error") or body.get("Error") or body
    fields = body if isinstance(body, dict) else {"message": body}
    fields = {str(name).lower(): value for name, value in fields.items()}
    said = fields.get("message") or fields.get("detail") or ""
    message = said if isinstance(said, str) else json.dumps(said, ensure_ascii=False)
    labels = " ".join(str(fields.get(name) or "")[:4000] for name in _LABELS)
    # OpenRouter says only "Provider returned error", and puts that provider's own words here.
    metadata = fields.get("metadata")
    if isinstance(metadata, dict) and (raw := metadata.get("raw")) and not depth:
        with suppress(TypeError, ValueError, RecursionError):
            raw = json.loads(raw)
        cause, more = _said(raw, depth + 1)
        return f"{metadata.get('provider_name') or message}: {cause or raw}", f"{labels} {more}"
    return message, labels


def _status_in(labels: str) -> int:
    if re.match(r"[45]\d\d ", labels):
        return int(labels[:3])
    return 429 if "rate_limit" in labels else 400 if _INVALID.search(labels) else 500


class NoSuchRouteError(ServiceError):
    """The server does not have this API, or not for this model."""


def complaint_in(error: BaseException) -> Complaint | None:
    """The server's own account of this failure, if it gave one."""
    import openai

    if isinstance(error, openai.APIStatusError):
        return Complaint(error.body, error.status_code, error.response.headers)
    if type(error) is openai.APIError:
        return Complaint(error.body)
    return error if isinstance(error, Complaint) else None


def service_errors() -> tuple[type[Exception], ...]:
    """What a call can raise through no fault of ours. A `ValueError` is an unreadable answer."""
    import httpx2
    import openai

    return (openai.APIError, httpx2.HTTPError, Complaint, OSError, EOFError, ValueError)


def service_error(error: Exception, endpoint: Endpoint) -> ServiceError:
    """Explain one of `service_errors()`. Raise it `from None`: the original may hold a secret."""
    complaint = complaint_in(error)
    return complaint_error(complaint, endpoint) if complaint else no_answer(error, endpoint)


def complaint_error(
    complaint: Complaint, endpoint: Endpoint, model: str | None = None
) -> ServiceError:
    quote = _quote(complaint.message, endpoint)
    if lasting := _lasting(complaint, endpoint, model, quote):
        return ServiceError(RERUN_PHRASES.sub("[...]", lasting[1]), code=lasting[0])
    server = f"The server at {endpoint.address}"
    if complaint.status in (404, 405, 501) or _NO_ROUTE.search(complaint.text):
        may_chat = endpoint.url_setting == "OPENAI_BASE_URL"
        hint = " (for Chat Completions use chat:MODEL)" if may_chat else ""
        return NoSuchRouteError(
            f"{server} answered {complaint.status}{RERUN_PHRASES.sub('[...]', quote)}; check the "
            f"model's name, and that {endpoint.url_setting} leads to this API{hint}."
        )
    failed = http_error(server, complaint.status, complaint.headers, quote, complaint.delay)
    if failed.retryable:
        return failed
    cure = "change the input or the model's settings"
    cure = cure if failed.code == "invalid_prompt" else "try again later"
    return ServiceError(
        RERUN_PHRASES.sub("[...]", f"{str(failed)[:-1]}; {cure}."), code=failed.code
    )


def _lasting(
    complaint: Complaint, endpoint: Endpoint, model: str | None, quote: str
) -> tuple[FailureCode, str] | None:
    """The faults that no retry mends, whatever status they come under."""
    status, text = complaint.status, complaint.text
    server = f"The server at {endpoint.address}"
    subject = f"the model '{model}'" if model else "the model"
    if status == 402 or _NO_QUOTA.search(text):
        return "rate_limit_exceeded", (
            f"The account at {endpoint.address} has no quota left; "
            "add credit or raise its spending limit, or choose another model with --model."
        )
    if status == 401 and endpoint.identity:
        return "server_error", f"{server} rejected {endpoint.identity}{quote}; sign in again."
    if status == 401 or _BAD_KEY.search(text):
        fault = "rejected the API key" if endpoint.authorization else "needs an API key"
        return "server_error", f"{server} {fault}; set {endpoint.key_setting} to a valid one."
    if _OVERFLOW.search(text):
        return "invalid_prompt", (
            f"The input is beyond the context window of {subject}{quote}; "
            "send less, or choose a model with a larger window."
        )
    if status == 413 or (status == 429 and "request too large" in text):
        return "invalid_prompt", f"{server} takes no request this large{quote}; send less."
    if _NO_IMAGES.search(text):
        return "invalid_prompt", (
            f"{server} cannot show this image to {subject}{quote}; "
            "choose a model that sees images, or send text."
        )
    if _NO_TOOLS.search(text):
        return "invalid_prompt", (
            f"{server} cannot give tools to {subject}{quote}; "
            "turn on its tool calling, or choose a model that calls tools."
        )
    if _NO_MODEL.search(text):
        cure = "check the name given to --model"
        if model and endpoint.url_setting == "OLLAMA_HOST":
            cure = f"run `ollama pull {model}`, or {cure}"
        return "server_error", f"{server} does not offer {subject}{quote}; {cure}."
    if status == 403:
        who = endpoint.identity or endpoint.key_setting
        return "server_error", f"{server} denied access{quote}; check what {who} is allowed to use."
    return None


def no_answer(error: Exception, endpoint: Endpoint) -> ServiceError:
    import httpx2

    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)

    def caused_by(*kinds: type[BaseException]) -> bool:
        return any(isinstance(cause, kinds) for cause in causes)

    if caused_by(ssl.SSLCertVerificationError):
        return ServiceError(
            f"The certificate of {endpoint.address} is not trusted; "
            f"check {endpoint.url_setting}, or name its authority's file in SSL_CERT_FILE."
        )
    if caused_by(httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, *_UNREACHABLE):
        fault = f"cannot be reached; check that it is running, and check {endpoint.url_setting}"
    elif caused_by(TimeoutError, httpx2.TimeoutException):
        fault = f"stalled for {endpoint.timeout:g} s; if it is only slow, raise ROUTEDESK_TIMEOUT"
    elif isinstance(error, ValueError):
        fault = f"sent an empty or unreadable answer; if that lasts, check {endpoint.url_setting}"
    else:
        fault = "ended the connection before its answer was whole"
    return ServiceError(f"The server at {endpoint.address} {fault}.", retryable=True)


def _quote(message: str, endpoint: Endpoint) -> str:
    """The server's words in brackets, on one line, without secrets or terminal controls."""
    if message.lstrip().startswith("<"):
        return ""
    message = redact(message, endpoint.secrets)
    message = _LIKE_A_SECRET.sub("***", message[: 4 * _QUOTE_LENGTH])
    message = " ".join("".join(c if c.isprintable() else " " for c in message).split())
    if len(message) > _QUOTE_LENGTH:
        return f" ({message[:_QUOTE_LENGTH]}...)"
    return f" ({message.rstrip('.')})" if message else ""
