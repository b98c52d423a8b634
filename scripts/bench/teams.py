"""The bundled teams on real models, through llama.cpp's own server.

    python -m scripts.bench.teams FOLDER [--server PROGRAM] [--threads N] [--only TRIAL...]
    python -m scripts.bench.teams FOLDER --model SPEC

It downloads and converts SmolLM3-3B and SmolVLM-500M (7 GB), and serves each in turn. With
`--model`, that model does every trial and no server is started. Wikipedia and Brave are mocks.
`studio` is left out, as it needs an image service.

FOLDER keeps the cases and each trial's result, so a second run goes on where the first stopped.
Delete a result to try that trial afresh. The checks are coarse: read the answers too.
"""

import argparse
import os
import re
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import httpx2

from analysts import tool
from router import Result, Router
from threads.errors import InputError
from threads.providers.embedded.files import model_file, projector_of

READS, SEES = "HuggingFaceTB/SmolLM3-3B", "HuggingFaceTB/SmolVLM-500M-Instruct"
WINDOW, LONGEST_ANSWER = 8_192, 600
FAIR = {
    "title": "Exposition Universelle (1889)",
    "fullurl": "https://en.wikipedia.org/wiki/Exposition_Universelle_(1889)",
    "extract": "A world's fair held in Paris in 1889, for which the Eiffel Tower was built.",
}
PUMPS = {
    "title": "Heat pumps in the cold",
    "url": "https://heating.example/cold",
    "description": "In a field trial, new models gave twice the heat they drew at -20 C.",
}
CLERK = "---\ntools: [refund]\n---\nYou handle returns. Call refund if the customer asks for one.\n"


@dataclass(frozen=True)
class Sitting:
    """One trial's case. Each step does nothing that the stored case has done already."""

    folder: Path
    model: str
    case: str

    def load(self, team: str | Path) -> Router:
        return Router.load(
            team,
            model=self.model,
            database=self.folder / "cases.db",
            tools=[refund],
            settings={"output": str(self.folder / "reports"), "search": "words"},
            context_window=WINDOW if self.model.startswith("chat:HuggingFaceTB/") else None,
        )

    def sample(self, team: str, name: str | None = None, *, of: str | None = None) -> Result:
        files = self.load(of or team).team.sample(name)
        return self.load(team).analyze(files, case=self.case)


@tool(needs_approval=True)
def refund(order: str) -> str:
    """Refund an order in full."""
    return f"Order {order} is refunded: 41.50 pounds."


def question(sitting: Sitting) -> Result:
    """Accept whatever plan the planner asks about."""
    result = sitting.sample("research")
    for _ in range(3):
        if result.questions:
            result = sitting.load("research").answer(sitting.case, "Yes, I accept the plan.")
    return result


def approval(sitting: Sitting) -> Result:
    team = sitting.folder / "returns"
    team.mkdir(exist_ok=True)
    (team / "clerk.md").write_text(CLERK)
    router = sitting.load(team)
    result = router.analyze(text="Please refund order A-17.", case=sitting.case)
    return router.answer(sitting.case, approve=True, by="bench") if result.questions else result


def correction(sitting: Sitting) -> Result:
    """Code reads the file, a person corrects a value, and the model is asked what follows."""
    by_code = Sitting(sitting.folder, "none", sitting.case)
    cases = by_code.load("loans").cases
    if not any(summary.key == sitting.case for summary in cases.list()):
        by_code.sample("loans", "overstated_income")
    if not any(f.status == "corrected" for f in cases.get(sitting.case).findings):
        cases.correct(sitting.case, {"other_debts": "137"}, by="bench", reason="A card is paid.")
    return sitting.load("loans").chat(sitting.case, "What are the other monthly debts now?")


@dataclass(frozen=True)
class Trial:
    name: str
    run: Callable[[Sitting], Result]
    wanted: str
    """A pattern that a right answer holds."""
    analysts: int = 1
    """How many analysts must have finished."""
    source: str = READS

    def is_met(self, result: Result) -> bool:
        finished = {each.analyst for each in result.delegations if each.status == "completed"}
        is_whole = not (result.problems or result.questions) and len(finished) >= self.analysts
        if result.recommendation == "approve":  # Each sample file has a fault.
            return False
        return is_whole and bool(re.search(self.wanted, result.answer, re.IGNORECASE))


TRIALS = (
    Trial("poetry", lambda s: s.sample("poetry", "haiku"), r"\bAnn\b"),
    Trial("approval", approval, r"41\.50", analysts=0),
    Trial("numbers", lambda s: s.sample("numbers", "seven"), r"^29$"),
    Trial("docqa", lambda s: s.sample("docqa"), r"(?s)October to March.*\[rules\.txt"),
    Trial("sql", lambda s: s.sample("sql"), r"\bmug", analysts=2),
    Trial("research", question, r"\.md\b", analysts=3),
    Trial("intake", lambda s: s.sample("intake", "haiku", of="poetry"), r"^[^{]*poetry[^{]*$"),
    Trial("correction", correction, r"\b137\b"),
    Trial("loans", lambda s: s.sample("loans", "overstated_income"), r"income", analysts=3),
    Trial("claims", lambda s: s.sample("claims", "inflated_total"), r"total", analysts=3),
    Trial("workshop", lambda s: s.sample("workshop"), r"\w", analysts=2),
    Trial("photo", lambda s: s.sample("photo"), r"(?s)Paris.*1889|1889.*Paris", 2, SEES),
    Trial("story", lambda s: s.sample("story"), r"lighthouse", 2, SEES),
)


@contextmanager
def served(source: str, program: str, threads: int, log: Path) -> Iterator[str]:
    """Serve a model on a free loopback port, and give its spec."""
    model = model_file(source, lambda: None)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    address, key = f"http://127.0.0.1:{port}/v1", secrets.token_urlsafe()
    command = [program, "--model", str(model), "--port", str(port), "--threads", str(threads)]
    command += f"--ctx-size {WINDOW} --predict {LONGEST_ANSWER} --parallel 1 --temp 0".split()
    command += ["--jinja", "--reasoning", "off", "--flash-attn", "off"]
    if projector := projector_of(model):
        command += ["--mmproj", str(projector)]
    settings = {"OPENAI_BASE_URL": address, "OPENAI_API_KEY": key, "LLAMA_API_KEY": key}
    with (
        patch.dict(os.environ, settings, ROUTEDESK_TIMEOUT="3600"),
        log.open("a") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as server,
    ):
        try:
            while not _is_up(address):
                if server.poll() is not None:
                    raise InputError(f"{program} could not serve {source}. See {log}.")
                time.sleep(0.5)
            yield f"chat:{source}"
        finally:
            server.kill()


def _is_up(address: str) -> bool:
    try:
        return httpx2.get(f"{address}/health", trust_env=False).is_success
    except httpx2.TransportError:
        return False


@contextmanager
def mock_web() -> Iterator[None]:
    """Every search finds the same page."""
    found = {"query": {"pages": [FAIR]}, "web": {"results": [PUMPS]}}
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, json=found))
    with (
        patch("analysts.tools.fetching.client", lambda *_: httpx2.AsyncClient(transport=transport)),
        patch.dict(os.environ, BRAVE_API_KEY="mock"),
    ):
        yield


def run(trial: Trial, folder: Path, model: str) -> None:
    """The trial's case key is kept until its result is, so that an interrupted case goes on."""
    under_way = folder / f"{trial.name}.key"
    if not under_way.exists():
        under_way.write_text(f"{trial.name}-{secrets.token_hex(3)}")
    try:
        with mock_web():
            result = trial.run(Sitting(folder, model, under_way.read_text()))
    except InputError as error:
        print(f"{trial.name} was refused: {error}", flush=True)
        return
    (folder / f"{trial.name}.json").write_text(result.model_dump_json(indent=1), "utf-8")
    under_way.unlink()
    print(f"{trial.name}: {result.status}", *result.problems, result.answer, sep="\n  ", flush=True)


def table(trials: Sequence[Trial], folder: Path) -> Iterator[str]:
    yield f"\n{'trial':12}{'status':14}{'check':8}calls  tokens in  tokens out"
    for trial in trials:
        if (kept := folder / f"{trial.name}.json").exists():
            result = Result.model_validate_json(kept.read_bytes())
            check, usage = "met" if trial.is_met(result) else "missed", result.usage
            yield (
                f"{trial.name:12}{result.status:14}{check:8}"
                f"{usage.model_calls:5}{usage.input_tokens:11,}{usage.output_tokens:12,}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description="Run the bundled teams on real models.")
    parser.add_argument("folder", type=Path, help="keeps the cases and results")
    parser.add_argument("--server", default="llama-server", help="the program, if not on PATH")
    parser.add_argument("--threads", type=int, default=os.cpu_count() or 1)
    parser.add_argument("--model", help="a model spec to use in place of the server")
    parser.add_argument("--only", nargs="+", choices=[t.name for t in TRIALS], metavar="TRIAL")
    options = parser.parse_args()
    if not (options.model or shutil.which(options.server)):
        parser.error(f"{options.server} was not found. Install llama.cpp, or give --server.")
    folder: Path = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    trials = [trial for trial in TRIALS if trial.name in (options.only or [trial.name])]
    for source in (READS, SEES):
        due = [t for t in trials if t.source == source and not (folder / f"{t.name}.json").exists()]
        with ExitStack() as stack:
            model = options.model
            if due and not model:
                serving = served(source, options.server, options.threads, folder / "server.log")
                model = stack.enter_context(serving)
            for trial in due:
                run(trial, folder, model)
    print(*table(trials, folder), sep="\n")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        raise SystemExit(str(error)) from None
