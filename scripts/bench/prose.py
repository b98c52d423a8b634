"""What the prose check flags in a real model's answers, printed for a reader to judge.

python scripts/bench/prose.py answers.jsonl --model local:HuggingFaceTB/SmolLM2-360M-Instruct

Answers that the file already has are not asked for again.
"""

import argparse
import json
import tempfile
from pathlib import Path

import personas
from analysts.documents import read_paths
from analysts.findings.prose import Basis
from router import Router

TEAMS = Path(personas.__file__).parent / "teams"
POEMS = sorted(TEAMS.glob("poetry/examples/*/*.txt"))[::3]
PAPERS = [
    *sorted(TEAMS.glob("loans/samples/overstated_income/*")),
    *sorted(TEAMS.glob("claims/samples/inflated_total/*")),
    TEAMS / "docqa/samples/allotment/fees.txt",
]
TASKS = {
    "Say what you make of the poem, and quote a few words that you like.": POEMS,
    "Sum up the document, with its main amounts.": PAPERS,
    "Give the largest amount, and what share it is of the total.": PAPERS,
    "Quote the line that matters most, and say why.": PAPERS,
}


def ask(model: str, answers: Path) -> None:
    cases = [(task, file) for task, files in TASKS.items() for file in files]
    with tempfile.TemporaryDirectory() as folder, answers.open("a+", encoding="utf-8") as out:
        out.seek(0)
        Path(folder, "reader.md").write_text("---\ndescription: Reads.\n---\nYou read closely.\n")
        router = Router.load(folder, model=model, database=str(Path(folder, "cases.db")))
        for task, file in cases[len(out.readlines()) :]:
            answer = router.analyze(file, goal=task).answer
            row = {"file": str(file.relative_to(TEAMS)), "task": task, "answer": answer}
            print(json.dumps(row), file=out, flush=True)


def show(answers: Path) -> None:

    rows = [json.loads(line) for line in answers.read_text("utf-8").splitlines()]
    flagged = 0
    for row in rows:
        basis = Basis([row["task"], *(each.text for each in read_paths([TEAMS / row["file"]]))])
        flags = basis.unfounded(row["answer"])
        flagged += bool(flags)
        print(f"== {row['file']}", row["answer"], *(f"  ! {flag}" for flag in flags), sep="\n")
    print(f"{flagged} of {len(rows)} answers were flagged.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("answers", type=Path)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    if arguments.model:
        ask(arguments.model, arguments.answers)
    show(arguments.answers)
