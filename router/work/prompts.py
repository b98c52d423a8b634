"""Every sentence that this package says to a model."""

DEFAULT_TASK = "Analyse this, as your instructions describe."
TASK = "Your task: {task}"
CONVERSATION = "The conversation so far:\n\n{lines}"
LINE = "{speaker}: {text}"
EARLIER_REPORTS = "Reports from those who worked on this before you:\n\n{reports}"

REASON = "Why this analyst fits, in one sentence."
TASK_ARGUMENT = "What it should do. It already has the documents, so do not repeat them."
NO_FIT = "Call this only if none of the analysts suits the input."
DECLINE = "Call this if the task is not for you. Someone else will be tried."
WHY_NOT = "Why not, in one sentence."
NOTED = "Noted."
MUST_DELEGATE = "Do not answer this yourself. Call one of these tools now: {tools}."

REPORT = "Report from {analyst}:\n{answer}"
DECLINED = "{analyst} declined: {answer}"
NOT_WHOLE = "The work of {analyst} is {status}. Say so in your summary. The cause: {problems}"
REPEATED = "You have asked for this already. Here is the same report again; now sum up.\n\n"

ASSESSMENT = "Code has checked the team's values and done the arithmetic:\n{assessment}"
RECOMMEND = (
    "Give your recommendation as JSON: approve, decline or refer. Approve only if every check "
    "passed. Decline only on a failed check. Otherwise refer. A warning, or a check that was "
    "waived, counts as passed."
)

STANDING = (
    "This is the case as it stands now, computed by code with every correction. Where anything "
    "earlier in the conversation differs, it is out of date.\n{standing}"
)
ACT = "{by} {did}. {reason}"
SET_ASIDE = " (This has since been set aside.)"
MOST_ACTS = 12
SUMMARY = "A summary of the older turns: {text}"
SUMMARISE = (
    "Bring this summary of a conversation up to date with the turns that follow it, in at most "
    "{words} words. Keep what the user wants, has said and has been told. Answer with the summary "
    "alone.\n\nThe summary so far: {summary}\n\nThe turns:\n\n{lines}"
)
LATE = (
    "The file has changed since the last report. {changes}. You are shown only pages that are new "
    "to you. Report on the whole case as it now stands."
)

AS_BEFORE = "This analyst worked on the case before, or reads what was added."
BY_EXAMPLES = "The input is most like this analyst's examples."
BY_RULE = "This team sends every case to each of its analysts."
BY_NAME = "The user asked for this analyst."
IN_ORDER = "This analyst is next in the team's order."

YOUR_TURN = "It is your turn, {analyst}. Add your own view, and answer the others where you differ."
CHOOSE_SPEAKER = "The discussion so far:\n\n{lines}\n\nWho should speak next?\n{members}"
USER_AS_MEMBER = "The person who asked. Choose this when the others have no more to add."
CLOSE_DISCUSSION = "Now sum up the discussion for the user."
MENTIONED = "Called on by name."
CHOSEN_TO_SPEAK = "Chosen to speak next."
