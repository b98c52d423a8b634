"""What a hosted model is told in place of a feature that its server may lack."""

ANY_OBJECT = "Give your answer as one JSON object, and nothing else."
SCHEMA = "Give your answer as JSON that fits this schema, and nothing else:\n{schema}"
OUTLINE = "Give your answer as one JSON object with these keys, and nothing else:\n{outline}"
MUST_CALL = "Answer by calling one of your tools."

GO_ON = "Go on."
NOTED = "I have the results."
CALLED = "I used {name} with {arguments}."
RETURNED = "{name} returned:\n{output}"
