"""Measures choosing by examples, with no model call.

    python -m scripts.bench.routing DATA

DATA holds `banking77/train.csv` and `banking77/test.csv` (columns `text` and `category`), and
`poems.jsonl` (keys `text` and `route`).
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import astuple
from pathlib import Path
from statistics import fmean, median, quantiles

from personas.loader import Known, load_team
from router.examples import Candidate, Classifier

SEEDS = (0, 1, 2)
EXAMPLES = 10
READERS = {"haiku": "ann", "rhymed": "kelly", "free_verse": "elise"}

# Model-written. Many are requests to some other help desk, worded much as a bank's customers would.
OTHER_DOMAINS = (
    "My parcel was left in the rain and the books are ruined",
    "Can I bring a cat on the ferry?",
    "The boiler shows error F22, what do I do?",
    "How do I renew my library books?",
    "I need a repeat prescription for my inhaler",
    "Why is my broadband so slow in the evening?",
    "Can I get a late checkout on Sunday?",
    "My suitcase did not arrive in Lisbon",
    "When are the bins collected this week?",
    "How do I enrol my son in swimming lessons?",
    "The dishwasher won't drain",
    "Is this jacket available in a larger size?",
    "I want to cancel my gym membership",
    "My exam results are not showing",
    "How many days of parental leave do I get?",
    "The build fails with a linker error",
    "What is the capital of Mongolia?",
    "Remind me to call my sister at six",
    "Will it snow this weekend?",
    "Give me a recipe for lentil soup",
    "My headphones will not pair",
    "There is a pothole outside number 40",
    "How often should I change the engine oil?",
    "Can I swap my seat for one by the window?",
    "The subtitles are out of sync",
    "My landlord has not fixed the window",
    "Do you have gluten-free options?",
    "How long does a visa application take?",
    "The game crashes at the second level",
    "What should I feed a baby rabbit?",
    "My meter reading looks wrong",
    "I left my umbrella in the taxi",
    "Who wrote Middlemarch?",
    "How do I merge two cells in a spreadsheet?",
    "The sofa was delivered without its legs",
    "Is the pharmacy open on holidays?",
    "My knee hurts when I run",
    "Find me a route that avoids the motorway",
    "I would like to report a noisy neighbour",
    "What is the score in the cricket?",
)

# Model-written, and not used in tuning. Several are laid out like short poems.
NOT_POEMS = (
    "Shopping list:\n2 lb potatoes\nbutter\ndish soap\nbananas",
    "- carrots\n- rice\n- chicken thighs\n- yoghurt",
    "Dear Sir,\nPlease find attached my invoice for March.\nKind regards,\nP. Osei",
    "def add(a, b):\n    return a + b",
    "What time does the pharmacy close?",
    "Preheat the oven to 180C.\nCream the butter and sugar.\nFold in "
    "the flour.\nBake for 25 minutes.",
    "The council voted on Tuesday to close the bridge for repairs, "
    "which are expected to take six months and cost 2 million.",
    "asdf qwer zxcv",
    "ERROR 500\nconnection refused\nretrying in 5s",
    "For sale: bicycle, good condition, 80 pounds ono",
    "The tenant shall keep the premises in good repair.\nThe landlord "
    "may inspect on 24 hours' notice.",
    "Arsenal 2 Chelsea 1\nLeeds 0 Everton 0",
    "onions\ngarlic\nolive oil\npasta\nparmesan\nbasil\nred wine",
    "It will be cloudy with showers in the west, highs of 14.",
    "Thanks for your order!\nIt will ship in 2 days.",
    "Great product, arrived quickly, five stars",
)

LOAD = """
import json, sys, time
start = time.process_time()
from router.examples import Candidate, Classifier
classifier = Classifier.fit([Candidate(a, b, tuple(c)) for a, b, c in json.load(sys.stdin)])
loaded = time.process_time()
classifier.choose("Where is my card?")
print(loaded - start, time.process_time() - start)
"""


def read_queries(path: Path) -> dict[str, list[str]]:
    queries = defaultdict(list)
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            queries[row["category"]].append(row["text"])
    return queries


def banking_team(train: dict[str, list[str]], seed: int) -> list[Candidate]:
    """One analyst an intent, described only by the intent's name."""
    draw = random.Random(seed)
    return [
        Candidate(intent, intent.replace("_", " "), tuple(draw.sample(texts, EXAMPLES)))
        for intent, texts in sorted(train.items())
    ]


def poetry_team() -> tuple[list[Candidate], list[str]]:
    """Its readers, and its counterexamples."""
    entry = load_team("poetry", lambda _: Known()).entry
    readers = [Candidate(p.name, p.description, p.pooled_examples) for p in entry.analysts.values()]
    return readers, entry.counterexample_texts


def score_banking(team: list[Candidate], test: dict[str, list[str]]) -> dict[str, float]:
    classifier = Classifier.fit(team)
    results = [(intent, classifier.choose(text)) for intent in test for text in test[intent]]
    right = [intent == ranking.scores[0][0] for intent, ranking in results]
    confident = [ranking.confident for _, ranking in results]
    return {
        "accuracy": fmean(right),
        "mean probability of the first": fmean(ranking.scores[0][1] for _, ranking in results),
        "right one in the first five": fmean(name in dict(r.scores[:5]) for name, r in results),
        "confident": fmean(confident),
        "right when confident": fmean(right, confident),
        "said to fit nobody": fmean(not ranking.fits for _, ranking in results),
        "other domains, not confident": 1
        - fmean(classifier.choose(text).confident for text in OTHER_DOMAINS),
    }


def report_banking(train: dict[str, list[str]], test: dict[str, list[str]]) -> None:
    runs = [score_banking(banking_team(train, seed), test) for seed in SEEDS]
    for figure in runs[0]:
        each = ", ".join(f"{run[figure]:.1%}" for run in runs)
        print(f"BANKING77, {figure}: {fmean(run[figure] for run in runs):.1%} ({each})")


def report_poems(path: Path) -> None:
    classifier = Classifier.fit(*poetry_team())
    poems = [json.loads(line) for line in path.read_bytes().splitlines()]
    results = [(READERS[poem["route"]], classifier.choose(poem["text"])) for poem in poems]
    recalls = []
    for reader in READERS.values():
        right = [ranking.scores[0][0] == name for name, ranking in results if name == reader]
        recalls.append(fmean(right))
        print(f"Poems, recall of {reader}: {sum(right)} of {len(right)}")
    print(f"Poems, mean recall: {fmean(recalls):.1%}")
    sure = [ranking.scores[0][0] == name for name, ranking in results if ranking.confident]
    print(f"Poems, confident: {len(sure)} of {len(results)}, of which {sum(sure)} right")
    print(f"Poems, said to fit nobody: {sum(not ranking.fits for _, ranking in results)}")


def report_other_texts() -> None:
    readers, counterexamples = poetry_team()
    for label, given in (("with", counterexamples), ("without", [])):
        rankings = list(map(Classifier.fit(readers, given).choose, NOT_POEMS))
        sure, unfit = sum(r.confident for r in rankings), sum(not r.fits for r in rankings)
        print(
            f"{len(NOT_POEMS)} texts that are no poems, {label} counterexamples: "
            f"{sure} confident, {unfit} said to fit nobody"
        )


def report_speed(train: dict[str, list[str]], test: dict[str, list[str]]) -> None:
    drawn = (banking_team(train, 0) + banking_team(train, 1))[:150]
    team = [Candidate(str(n), each.description, each.examples) for n, each in enumerate(drawn)]
    start = time.process_time()
    classifier = Classifier.fit(team)
    print(f"150 analysts, first fit: {time.process_time() - start:.1f} s of CPU")
    times = []
    for text in (text for texts in test.values() for text in texts[:5]):
        start = time.process_time()
        classifier.choose(text)
        times.append(1000 * (time.process_time() - start))
    slow = quantiles(times, n=20)[-1]
    print(f"150 analysts, a query: median {median(times):.1f} ms of CPU, 95% within {slow:.1f} ms")
    given = json.dumps([astuple(each) for each in team]).encode()
    loaded, chosen = map(
        float, subprocess.check_output([sys.executable, "-c", LOAD], input=given).split()
    )
    print(f"150 analysts, cached, new process: {loaded:.2f} s of CPU, {chosen:.2f} s with a query")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures choosing by examples.")
    parser.add_argument("data", type=Path, help="the folder with banking77/ and poems.jsonl")
    data = parser.parse_args().data
    train, test = (read_queries(data / "banking77" / name) for name in ("train.csv", "test.csv"))
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ROUTEDESK_CACHE"] = cache
        report_banking(train, test)
        report_poems(data / "poems.jsonl")
        report_other_texts()
        report_speed(train, test)


if __name__ == "__main__":
    main()
