"""What a model is told because an Assistants server cannot be told it in any other way."""

ANSWERED_CALL = """\
Your tool {name} has already been called with {arguments}. Do not repeat that call. \
What follows is its output, not a message from the user.

{output}"""
