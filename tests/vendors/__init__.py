"""Strict mocks of model servers, on loopback. Each refuses what its vendor is known to refuse."""

from tests.vendors.native import Anthropic, Bedrock, Gemini, Vertex
from tests.vendors.openai_style import (
    Azure,
    AzureWithoutResponses,
    ClaudeByChat,
    GeminiByChat,
    Gemma,
    Lax,
    Mistral,
    Ollama,
    OpenAI,
    OpenAIByChat,
    OpenRouter,
    Unparsed,
)

NATIVE = (Anthropic, Bedrock, Gemini, Vertex)
VENDORS = (
    *NATIVE,
    *(OpenAI, OpenAIByChat, Azure, AzureWithoutResponses, ClaudeByChat, GeminiByChat),
    *(Mistral, Gemma, Unparsed, Ollama, OpenRouter, Lax),
)
