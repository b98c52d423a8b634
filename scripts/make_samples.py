"""Writes the PDFs among the loans and claims teams' samples. Everything in them is fictional.

Needs reportlab, from the `test` extra. The same version of it always writes the same bytes.
"""

from scripts.samples.claims import water_damage
from scripts.samples.loans import overstated_income, two_borrowers

if __name__ == "__main__":
    overstated_income()
    two_borrowers()
    water_damage()
