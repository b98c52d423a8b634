"""Writes a case's report as a markdown file."""

import asyncio
import hashlib
from collections.abc import Collection, Mapping
from pathlib import Path

from analysts.tools.context import ToolContext, ToolError
from analysts.tools.declaration import tool
from analysts.tools.files import create, named, numbered
from analysts.tools.links import unknown_links
from analysts.tools.output import clip
from threads.drafts import draft_of
from threads.errors import InputError

MAX_REPORT = 500_000
_WRITTEN = "report:"


def _folder(settings: Mapping[str, str]) -> Path:
    return Path(settings.get("output", ".")).expanduser().absolute()


def _check(settings: Mapping[str, str]) -> None:
    folder = _folder(settings)
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"Reports cannot go in {nearest}: it is a file. Use --set output=FOLDER.")


@tool(check=_check)
async def write_report(context: ToolContext, title: str, markdown: str) -> str:
    """Save a report as a markdown file. Use the same title again to correct it.

    Args:
        title: A short title, which also names the file.
        markdown: The whole report. Use only links that a search returned.
    """
    if not 0 < len(markdown.strip()) <= MAX_REPORT:
        raise ToolError(f"A report must have 1 to {MAX_REPORT:,} characters of markdown.")
    title, state = " ".join(title.split()) or "Report", context.state
    body = markdown.strip()
    if not body.startswith("# "):
        body = f"# {title}\n\n{body}"
    unknown = unknown_links(state, body)
    listed = ", ".join(f"`{link}`" for link in unknown)
    warning = f"No search returned these links: {listed}" if unknown else None
    # The warning comes first, where an unclosed comment or code block cannot hide it.
    top = f"> **Unverified.** {warning}\n\n" if warning else ""
    content = f"{top}{body}\n\n<!-- routedesk case {context.case_id} -->\n".encode()

    # Recorded before the write, so that the file is known as ours after a crash.
    await state.set(_WRITTEN + _digest(content), title)
    ours = {name.removeprefix(_WRITTEN) for name in state.names() if state.get(name) == title}
    try:
        path = await asyncio.to_thread(_save, _folder(context.settings), title, content, ours)
    except OSError as error:
        raise ToolError(f"The report could not be saved: {error.strerror}.") from None

    context.files.write(path.name, content)
    flag = f"flag:report:{path.name}"
    if warning or state.get(flag):
        await state.set(flag, warning and clip(f"{path.name}: {warning}"))
    return clip(f"Saved the report as {path}\n{warning or ''}".strip())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _save(folder: Path, title: str, content: bytes, ours: Collection[str]) -> Path:
    """Uses the first name that is free, or that holds an unedited version of this report."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = (folder / name for name in numbered(named("report", title, ".md")))
    return next(path for path in paths if create(path, content) or _replace(path, content, ours))


def _replace(path: Path, content: bytes, ours: Collection[str]) -> bool:
    if path.is_symlink() or not path.is_file() or _digest(path.read_bytes()) not in ours:
        return False
    with draft_of(path) as draft:
        draft.write_bytes(content)
        draft.replace(path)
    return True
