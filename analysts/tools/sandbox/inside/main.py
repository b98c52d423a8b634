"""Reads code and files on standard input, runs the code, and reports on standard error."""

import ast
import base64
import gc
import gzip
import hashlib
import io
import json
import linecache
import marshal
import os
import resource
import site
import sys
import traceback
import zipfile
from contextlib import suppress
from pathlib import Path
from types import ModuleType

FOLDER = Path.cwd()
SOURCE = "<code>"


def main() -> None:
    code, (seconds, memory, most_bytes, most_files), count = marshal.load(sys.stdin.buffer)
    given = dict(place(*marshal.load(sys.stdin.buffer)) for _ in range(count))
    # At the first limit of time the process is signalled, which tells the host why it ended.
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    report = os.fdopen(os.dup(2), "w")
    os.dup2(1, 2)
    try:
        said = {"value": run(code), "files": changed(given, most_bytes, most_files)}
    except BaseException as error:
        said = {"error": explain(error)}
    json.dump(said, report)
    report.flush()
    os._exit(0)


def place(name: str, data: bytes) -> tuple[Path, bytes]:
    path = FOLDER / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path, hashlib.sha256(data).digest()


def run(code: str) -> str:
    """As a notebook's cell: the value of a last expression is shown, and so are open figures."""
    linecache.cache[SOURCE] = (len(code), None, code.splitlines(keepends=True), SOURCE)
    site.setquit()
    module, value = ModuleType("__main__"), None
    sys.modules["runner"], sys.modules["__main__"] = sys.modules["__main__"], module
    tree = ast.parse(code, SOURCE)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    try:
        exec(compile(tree, SOURCE, "exec"), vars(module))
        if isinstance(last, ast.Expr):
            value = eval(compile(ast.Expression(last.value), SOURCE, "eval"), vars(module))
    except SystemExit as leaving:
        if leaving.code:
            raise
    shown = "" if value is None else repr(value)
    if figures := sys.modules.get("figures"):
        figures.show()
    close_files()
    return legible(shown)


def close_files() -> None:
    """Code often leaves a file open, and what is still in its buffer would be missing."""
    alive = gc.get_objects()
    # Each kind may write into a file of a later kind as it closes.
    for kind in (io.TextIOWrapper, zipfile.ZipFile, gzip.GzipFile, io.BufferedIOBase):
        for each in (each for each in alive if issubclass(type(each), kind)):
            with suppress(ValueError):
                name = getattr(each, "name", None) or getattr(each, "filename", None)
                if isinstance(name, str | Path) and not str(name).startswith("<"):
                    each.close()


def changed(given: dict[Path, bytes], most_bytes: int, most_files: int) -> dict[str, str]:
    files: dict[str, str] = {}
    for path in sorted(FOLDER.rglob("*")):
        if path.is_symlink() or not path.is_file():
            continue
        with path.open("rb") as file:
            if path in given and hashlib.file_digest(file, "sha256").digest() == given[path]:
                continue
        most_bytes -= path.stat().st_size
        if most_bytes < 0 or len(files) == most_files:
            raise OSError("The code wrote too much. Write fewer or smaller files.")
        files[legible(str(path.relative_to(FOLDER)))] = base64.b64encode(path.read_bytes()).decode()
    return files


def explain(error: BaseException) -> str:
    """With only the code's own frames."""
    frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename == SOURCE]
    return legible("".join(traceback.format_list(frames) + traceback.format_exception_only(error)))


def legible(text: str) -> str:
    return text[:100_000].encode(errors="replace").decode()


if __name__ == "__main__":
    main()
