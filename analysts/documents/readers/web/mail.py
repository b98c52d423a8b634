"""E-mail: the message is one page, and each attachment is a document of its own."""

import mimetypes
import re
from collections.abc import Iterator
from email import policy
from email.message import EmailMessage
from email.parser import BytesFeedParser
from itertools import count
from typing import Any, cast

from analysts.documents import limits
from analysts.documents.model import Extracted, Page, UnreadableError
from analysts.documents.readers.asides import is_logo
from analysts.documents.text import decode

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_SIGNATURE = re.compile(r"application/(x-)?(pkcs7|pgp)-signature")
_ENCRYPTED = re.compile(r"multipart/encrypted|application/(x-)?pkcs7-mime")
_CHUNK = 1 << 16


def read_mail(data: bytes) -> Extracted:
    message = _parse(data)
    head = [f"{name}: {message[name]}" for name in _HEADERS if message[name]]
    bodies = []
    attachments: list[tuple[str, bytes]] = []
    warnings: list[str] = []
    for number, part in enumerate(_parts(message), 1):
        kind, content = part.get_content_type(), _content(part)
        name = re.split(r"[/\\]", part.get_filename() or "")[-1]
        if kind in ("text/plain", "text/html") and not (name or part.is_attachment()):
            body = _body(kind, decode(content, part.get_content_charset()))
            bodies.append(body.pages[0].text.strip())
            warnings += body.warnings
            attachments += body.attachments
        elif _is_logo(part, content):
            warnings.append(f"A small picture in the message was not read: {name or kind}")
        else:
            name, suffix = name or f"attachment-{number}", mimetypes.guess_extension(kind) or ""
            known = "." in name and kind != "message/rfc822"
            attachments.append((name if known or name.endswith(suffix) else name + suffix, content))
    if attachments:
        head.append("Attachments: " + ", ".join(name for name, _ in attachments))
    unread = None
    if any("CloseBoundary" in type(d).__name__ for part in message.walk() for d in part.defects):
        unread = "The message is cut short, so attachments may be missing. Save it again."
    page = Page(number=1, text="\n\n".join(["\n".join(head), *bodies]).strip(), unread=unread)
    return Extracted((page,), tuple(warnings), tuple(attachments))


def _parse(data: bytes) -> EmailMessage:
    limits.check(len(data), limits.MAX_MAIL_BYTES, "bytes")
    limits.check(max(data.count(b"\n"), data.count(b"\r")), limits.MAX_ROWS, "lines")
    parts = count()

    def part(policy: Any) -> EmailMessage:
        limits.check(next(parts), limits.MAX_FILES, "attachments")
        return EmailMessage(policy)

    def header(name: str, value: str) -> Any:
        limits.check(len(value), limits.MAX_HEADER_CHARACTERS, "characters in one header")
        return policy.default.header_factory(name, value)

    # Fed whole, the parser would hold the message several times over.
    parser = BytesFeedParser(
        policy=policy.default.clone(message_factory=part, header_factory=header)
    )
    data = data.removeprefix(b"\xef\xbb\xbf").lstrip()
    for start in range(0, len(data), _CHUNK):
        parser.feed(data[start : start + _CHUNK])
    return cast("EmailMessage", parser.close())


def _parts(message: EmailMessage) -> Iterator[EmailMessage]:
    kind = message.get_content_type()
    if _ENCRYPTED.fullmatch(kind):
        raise UnreadableError("it is encrypted or sealed. Save it from a mail program, decrypted.")
    if message.get_content_maintype() != "multipart" or not message.is_multipart():
        if not _SIGNATURE.fullmatch(kind):
            yield message
        return
    parts = cast("list[EmailMessage]", message.get_payload())
    if kind == "multipart/alternative":
        # A mail program shows only the last version that it can, and so that is what was seen.
        shown = re.compile("text/plain|text/html|multipart/.*").fullmatch
        versions = [part for part in parts if shown(part.get_content_type())]
        parts = [part for part in parts if part not in versions[:-1]]
    for part in parts:
        yield from _parts(part)


def _content(part: EmailMessage) -> bytes:
    if part.is_multipart():
        messages = cast("list[EmailMessage]", part.get_payload())
        return b"".join(inner.as_bytes() for inner in messages)
    return cast("bytes", part.get_payload(decode=True))


def _body(kind: str, text: str) -> Extracted:
    if kind == "text/html":
        from analysts.documents.readers.web.html import read_markup

        return read_markup(text)
    return Extracted((Page(number=1, text=text),))


def _is_logo(part: EmailMessage, content: bytes) -> bool:
    inline = part.get_content_maintype() == "image" and not part.is_attachment()
    return inline and "Content-ID" in part and is_logo(content)
