"""A team whose model extracts flat fields, and a model that reads only what it is shown."""

import json
import re

from tests.router.packets import packet
from tests.teams import cast, seen, write_team

BY = {"by": "Ada", "reason": "Checked by phone."}
CLERK = """
fields:
  charges: list of money
  total: money
figures:
  billed: {formula: sum(charges), type: money}
checks:
  within_limit: billed <= 1000, because A bill may come to 1,000.
"""
LABELS = {"charges": "Charge", "total": "Total"}


def clerks(folder, keys=CLERK):
    return write_team(folder / "clerks", clerk=keys)


def bill(name, *charges, total=None):
    lines = [f"Charge {amount} for {name}" for amount in charges]
    return packet("\n".join([f"Bill {name}", *lines, *[f"Total {total}"] * bool(total)]), name=name)


def reading(request):
    asked = request.profile.output and request.profile.output.json_schema["properties"]
    if not asked:
        return "Read."
    if "recommendation" in asked:
        return json.dumps({"recommendation": "refer"})
    shown = re.findall(r"Bill (\S+)\n((?:(?:Charge|Total) .*\n?)*)", seen(request))
    return json.dumps(
        {
            field: [
                {"document": name, "page": 1, "quote": line[0], "value": line[1]}
                for name, text in shown
                for line in re.finditer(rf"{LABELS[field]} ([\d.]+).*", text)
            ]
            for field in asked
        }
    )


def clerk(**options):
    return cast(clerk=reading, **options)


def values(result, field):
    return [each.value for each in result.findings if each.field == field]


def changed(result):
    return [change.display for change in result.changes]
