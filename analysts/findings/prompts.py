"""What an analyst is told when it extracts fields."""

EXTRACT = """\
Find these fields in the documents:
{fields}

{form}"""

FORM = """\
Answer in JSON, with a list for each field. An entry has "quote" (the words, copied from the \
page), "value" (copied from the quote), "document" and "page". Give [] for a field that the \
documents do not state. Never calculate or guess."""

RETRY = """\
These values failed a check against the page:
{failures}

Give only these again, in the same JSON form, or [] if the documents do not state them."""

FIELD = "- {name} ({type}, {count}){description}"
ONE = "one entry from each document that states it"
ONLY = "one entry"
MANY = "an entry for every item"
FAILURE = "- {name} = {value}: {why}"
