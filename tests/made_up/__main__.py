"""Write made-up documents and their `answers.jsonl` to a folder."""

import argparse
import json
from pathlib import Path

from tests.made_up import MAKERS

parser = argparse.ArgumentParser(prog="python -m tests.made_up", description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("count", type=int, help="how many of each kind")
parser.add_argument("--kinds", nargs="+", choices=MAKERS, default=list(MAKERS))
parser.add_argument("--first-seed", type=int, default=0)
options = parser.parse_args()

options.folder.mkdir(parents=True, exist_ok=True)
with (options.folder / "answers.jsonl").open("w", encoding="utf-8") as answers:
    for kind in options.kinds:
        for seed in range(options.first_seed, options.first_seed + options.count):
            document = MAKERS[kind](seed)
            document.save(options.folder)
            print(json.dumps(document.answer), file=answers)
