"""What an analyst is told when it extracts fields."""

EXTRACT = """\
Find these fields in the documents:
{fields}

{form}"""

# Shown an empty list, even as an example, a small model gives one for every field.
FORM = """\
Answer in JSON, with a list of entries for each field. An entry has "quote" (the words, copied \
from the page), "value" (copied from the quote), "document" and "page". A field that the \
documents do not state has no entry. Never calculate or guess."""

RETRY = """\
These values failed a check against the page:
{failures}

Give only these again, in the same JSON form, with no entry for any that is not stated."""

FIELD = "- {name} ({type}, {count}){description}"
CHOICE = "one of {choices}"
ONE = "one entry from each document that states it"
ONLY = "one entry"
MANY = "an entry for every item"
FAILURE = "- {name} = {value}: {why}"

QUOTE = "The words on that page that hold the value, copied letter for letter."
