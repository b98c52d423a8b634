"""What a hosted model is told in place of a feature that its server may lack."""

ANY_OBJECT = "Give your answer as one JSON object, and nothing else."
SCHEMA = "Give your answer as JSON that fits this schema, and nothing else:\n{schema}"
OUTLINE = "Give your answer as one JSON object with these keys, and nothing else:\n{outline}"
MUST_CALL = "Answer by calling one of your tools."
CALL_AS_JSON = "Call one of these tools now, by giving its name and arguments:\n{menu}"

GO_ON = "Go on."
NOTED = "I have the results."
# The form in which most open models were taught calls, and which is read back if they write it.
CALLED = '<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'
RETURNED = "<tool_response>\n{output}\n</tool_response>"

PROBE = "Answer in a few words."
PROBE_TEXT = "Say hello."
PROBE_TOOL = "Gives the code of a door."
PROBE_CALL = "What is the code of the north door? Look it up, and then tell me."
PROBE_SCHEMA = "I came in by the south door. Which door did I use?"
PROBE_STREAM = "Count from one to ten, in words."
PROBE_IMAGE = "What colour is this picture?"
