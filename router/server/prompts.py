"""What a model is told about the hosted tools."""

SEARCH = "Search the user's files for passages. The files include: {names}."
SEARCH_QUERY = "What to look for, in the words that the files would use."
SEARCH_ADVICE = (
    "Use the file_search tool to answer from the user's files. After each statement that rests "
    "on a passage, copy that passage's marker exactly, with its brackets."
)
PASSAGE = "【{label}†source】 From {name}:\n{text}"
NOTHING_FOUND = "No passage was found."

CODE = " Link each file that the user should have, as [NAME](sandbox:/mnt/data/NAME)."
CODE_FILES = " The files there now: {names}."
CODE_SOURCE = "The program."

BAD_ARGUMENTS = 'The arguments must be a JSON object with a string named "{name}".'
