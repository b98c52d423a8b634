"""What the embedded model is told, beyond its persona's instructions."""

RESULT = "Result of {name} {arguments}:\n{output}"
REPORT = "Report from {name}:\n{output}"

MENU_LINE = "- {name}: {description}"
ANSWER_DESCRIPTION = "Reply now. Only when everything needed is already above."
CHOOSE = "Your options:\n{menu}\n\n{reminder}Which option is the best next step? Give its name."
CHOOSE_ANALYST = "Your options:\n{menu}\n\nWhich analyst suits the text best? Give the name."
REMINDER = "The request: {request}\n"
ARGUMENTS = (
    "{name}: {description} It takes:\n{fields}\n\n"
    "{reminder}Write the JSON arguments for this request."
)
FIELD_LINE = "- {name}: {about}"

TYPED = "Reply with JSON only. {description}\n{fields}"
CONTINUE = "Continue."
USE_RESULTS = "Now reply to the request, using the results above."
SUM_UP = "Now reply as yourself, as your instructions say, from the reports above."
BRIEF = "Reply in one short paragraph."
INTRODUCE = 'Begin with "I am" and your name.'
