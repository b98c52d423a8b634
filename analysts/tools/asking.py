"""The tool that puts a question to the person behind the case."""

from analysts.tools.context import ToolContext, ToolError


async def ask_user(context: ToolContext, question: str) -> str:
    """Ask the user one question, and wait for the answer.

    Args:
        question: The question, with everything that the user needs to answer it.
    """
    if not question.strip():
        raise ToolError("The question is empty. Write out what you need to know.")
    return await context.ask_user(question.strip())
