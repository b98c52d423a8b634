"""What the embedded model is told, beyond its persona's instructions."""

RESULT = "Result of {name} {arguments}:\n{output}"
REPORT = "Report from {name}:\n{output}"

MENU_LINE = "- {name}: {description}"
ANSWER_DESCRIPTION = "No tool is needed, or the results above are enough to reply."
CHOOSE = "Your options:\n{menu}\n\nWhich option is the right next step? Reply with its name."
ARGUMENTS = "Write the arguments for {name} as JSON. {description}\n{fields}"
FIELD_LINE = "- {name}: {about}"

TYPED = "Reply with JSON only. {description}\n{fields}"
CONTINUE = "Continue."
USE_RESULTS = "Now reply to the request, using the results above."
SUM_UP = "Now give your own reply: say who reported, and sum up the report."
BRIEF = "Reply in one short paragraph."
