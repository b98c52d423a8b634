"""E-mail: the message is one page, and each attachment is a document of its own."""

import mimetypes
import re
from collections.abc import Iterator
from email import message_from_bytes, policy
from email.message import EmailMessage
from typing import cast

from analysts.documents.model import Extracted, Page, UnreadableError
from analysts.documents.text import decode

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_SIGNATURE = re.compile(r"application/(x-)?(pkcs7|pgp)-signature")
_ENCRYPTED = re.compile(r"multipart/encrypted|application/(x-)?pkcs7-mime")
_LOGO_BYTES = 8_000


def read_mail(data: bytes) -> Extracted:
    message = message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=policy.default)
    head = [f"{name}: {message[name]}" for name in _HEADERS if message[name]]
    bodies, attachments = [], []
    warnings: list[str] = []
    for number, part in enumerate(_parts(message), 1):
        kind, content = part.get_content_type(), _content(part)
        name = re.split(r"[/\\]", part.get_filename() or "")[-1]
        if kind in ("text/plain", "text/html") and not (name or part.is_attachment()):
            body = _body(kind, decode(content, part.get_content_charset()))
            bodies.append(body.pages[0].text.strip())
            warnings += body.warnings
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
        return b"".join(
            inner.as_bytes() for inner in cast("list[EmailMessage]", part.get_payload())
        )
    return cast("bytes", part.get_payload(decode=True))


def _body(kind: str, text: str) -> Extracted:
    if kind == "text/html":
        from analysts.documents.html import read_markup

        return read_markup(text)
    return Extracted((Page(number=1, text=text),))


def _is_logo(part: EmailMessage, content: bytes) -> bool:
    inline = part.get_content_maintype() == "image" and not part.is_attachment()
    return inline and "Content-ID" in part and len(content) < _LOGO_BYTES
