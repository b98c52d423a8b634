"""A case's whole record, written out as JSON, markdown or one HTML page."""

from collections.abc import Mapping
from typing import Literal, get_args

from pydantic_core import to_json

from router.export.casefile import CaseFile
from threads.errors import InputError

__all__ = ["FORMATS", "CaseFile", "Format", "render"]

Format = Literal["markdown", "html", "json"]
FORMATS: tuple[Format, ...] = get_args(Format)


def render(file: CaseFile, format: Format, contents: Mapping[str, bytes] | None = None) -> str:
    """A page also holds the `contents` of the files that tools made, by name."""
    from router.export import made, templating

    match format:
        case "json":
            return to_json(file, indent=2, ensure_ascii=True).decode() + "\n"
        case "html":
            held = {name: made.addresses(data) for name, data in (contents or {}).items()}
            return templating.html().get_template("export.html").render(file=file, held=held)
        case "markdown":
            return templating.markdown().get_template("export.md").render(file=file)
    raise InputError(f"There is no export format {format!r}. Choose {', '.join(FORMATS)}.")
