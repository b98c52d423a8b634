"""Inputs for batches, and a look at what they leave."""

import json
import time

from tests.teams import delegate, speaker


def inbox(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(1, count + 1):
        (folder / f"{number}.txt").write_text(f"This is letter number {number}.")
    return folder


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def play(request):
    """Three calls a case: the lead delegates to ann, and sums up."""
    if speaker(request) == "lead":
        return "Summed up." if any(turn.calls for turn in request.turns) else delegate("ann")
    return "It is a letter."


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return found
