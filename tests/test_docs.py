"""Runs the examples in the README and the docs, and the scripts, on a loopback model."""

import re
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from click.testing import CliRunner

from router.cli import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^(`{3,})(\w*)(?: title="(.+?)")?\n(.*?)^\1$', re.MULTILINE | re.DOTALL)


def runnable(page):
    blocks = [block.groups()[1:] for block in BLOCK.finditer(page.read_text())]
    return [block for block in blocks if block[1] or block[0] == "python" or _commands(*block)]


def _commands(language, title, text):
    lines = text.replace("\\\n", "").splitlines() if language == "sh" else []
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("routedesk ")]


def _write(title, text):
    Path(title).parent.mkdir(parents=True, exist_ok=True)
    Path(title).write_text(text)


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_a_page_s_examples_run(page, model_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, title, text in runnable(page):
        if title:
            _write(title, text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        for arguments in _commands(language, title, text):
            ran = CliRunner().invoke(cli, arguments, catch_exceptions=False)
            assert ran.exit_code == 0, f"{arguments}: {ran.output}"


@pytest.mark.parametrize("name", ["README.md", "docs/tutorial.md"])
def test_the_output_that_a_page_shows_is_printed(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed, compared = "", 0
    for block in BLOCK.finditer((ROOT / name).read_text()):
        language, title, text = block.groups()[1:]
        if title:
            _write(title, text)
        elif language == "text" and printed:
            for part in text.split("[...]"):
                assert " ".join(part.split()) in " ".join(printed.split())
            compared += 1
        commands = _commands(language, title, text)
        printed = "".join(CliRunner().invoke(cli, arguments).output for arguments in commands)
    assert compared


def test_the_readme_s_links_lead_somewhere():
    """The site's build checks those of the other pages."""
    links = re.findall(r"\]\(([^)#]+)#?([^)]*)\)", BLOCK.sub("", PAGES[0].read_text()))
    assert [path for path, _ in links if not (ROOT / path).exists()] == []
    for path, anchor in links:
        if anchor:
            headings = re.findall(r"^#+ (.+)", (ROOT / path).read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("package", ["router", "analysts", "personas", "threads"])
def test_the_reference_has_every_public_name(package):
    lines = (ROOT / "docs" / "reference.md").read_text().splitlines()
    names = import_module(package).__all__
    assert [name for name in names if f"::: {package}.{name}" not in lines] == []


def test_the_site_s_menu_has_every_page():
    menu = (ROOT / "zensical.toml").read_text()
    assert [page.name for page in PAGES[1:] if f'"{page.name}"' not in menu] == []


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("analyze_poem", "Ann: This is my answer."),
        ("analyze_loan", "needs_review: routedesk review case_"),
        ("analyze_claim", "needs_review: routedesk review case_"),
        ("setup_assistants", "created   poetry/rhonda"),
    ],
)
def test_a_script_runs_with_no_arguments(script, expected, model_server, tmp_path):
    command = [sys.executable, ROOT / "scripts" / f"{script}.py"]
    assert expected in subprocess.check_output(command, cwd=tmp_path, text=True)
