"""What a model is told about the sandbox that it has. Other tools have their docstrings."""

REAL_PYTHON = (
    "Run Python {version} in a sandbox, and get what it prints. You have the standard "
    "library{packages}. There is no network, and no subprocess or thread."
)
MONTY = (
    "Run a subset of Python in the Monty sandbox, and get what it prints. You can import csv, "
    "json, re, math, decimal, statistics, datetime, collections, itertools, functools, os and "
    "pathlib. There is no network, numpy, pandas, matplotlib, Pillow or yield."
)
FOLDER = (
    "The working folder, /mnt/data, holds the user's files; the text of a PDF, Word file or "
    "picture is beside it, as NAME.txt. Files that you write there are kept, and given to the "
    "user. Variables are not kept between calls."
)
NOTHING_PRINTED = "The code ran and printed nothing. Use print() to see a value."
SAVED = "Saved in /mnt/data: {names}"
NOT_KEPT = "Nothing that this run wrote was kept."
BAD_NAMES = "Not kept, since a name must be plain, short and not hidden: {names}"
