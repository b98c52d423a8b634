"""What a model is told about the hosted tools."""

SEARCH = "Search the user's files for passages. The files include: {names}."
SEARCH_QUERY = "What to look for, in the words that the files would use."
SEARCH_ADVICE = (
    "Use the file_search tool to answer from the user's files. After each statement that rests "
    "on a passage, copy that passage's marker exactly, with its brackets."
)
PASSAGE = "【{label}†source】 From {name}:\n{text}"
NOTHING_FOUND = "No passage was found."

CODE = (
    "Run Python in a sandbox, and get what it prints. Nothing is kept between calls. You can "
    "import csv, json, re, math, decimal, statistics, datetime, collections and itertools. There "
    "is no network, numpy, pandas or matplotlib, and files that you write are not returned."
)
CODE_FILES = " Read the text of the user's files with open(name). Their names: {names}."
CODE_SOURCE = "The program."
NOTHING_PRINTED = "The code ran and printed nothing. Use print() to see a value."

BAD_ARGUMENTS = 'The arguments must be a JSON object with a string named "{name}".'
