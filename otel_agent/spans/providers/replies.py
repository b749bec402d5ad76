"""A model's whole reply, recognised by its shape."""

import msgspec

from otel_agent.spans.providers.finish import finish_reason
from otel_agent.spans.providers.messages import read_message
from otel_agent.spans.providers.parts import read_parts
from otel_agent.spans.providers.shapes import Object, as_list, as_object, as_text, first, objects_in
from otel_agent.spans.providers.usage import read_usage
from otel_agent.spans.usage import Usage

OPENAI = "openai"
ANTHROPIC = "anthropic"
GEMINI = "gcp.gemini"

_LANGCHAIN_PROVIDERS = {"google_genai": GEMINI, "google_vertexai": "gcp.vertex_ai"}


class Reply(msgspec.Struct):
    """None means unknown. `provider` names the API's shape: a server that copies OpenAI's is "openai"."""

    provider: str | None = None
    operation: str = "chat"
    model: str | None = None
    id: str | None = None
    usage: Usage | None = None
    messages: list[Object] = []  # one for each choice
    finish_reasons: list[str] = []  # one for each choice that finished
    dimensions: int | None = None  # of an embedding
    echo: Object | None = None  # what the reply repeats of the request, in a request's shape

    def add_choice(self, parts: list[Object], reason: object) -> None:
        if parts:
            self.messages.append({"role": "assistant", "parts": parts})
        if word := finish_reason(reason):
            # Gemini and the Responses API say that they stopped, whether or not they ask for a tool.
            asks = word == "stop" and any(part["type"] == "tool_call" for part in parts)
            self.finish_reasons.append("tool_calls" if asks else word)


def read_reply(data: object) -> Reply | None:
    """Read a reply of OpenAI, Anthropic, Gemini or LangChain, a lone message, or any object with a usage."""
    if not isinstance(data, dict):
        return None
    if any("message" in choice or "text" in choice for choice in objects_in(data.get("choices"))):
        return _chat_completion(data)
    if data.get("object") == "response" or (objects_in(data.get("output")) and "usage" in data):
        return _response(data)
    if "stop_reason" in data and isinstance(data.get("content"), list):
        reply = _identified(data, ANTHROPIC)
        reply.add_choice(read_parts(data["content"]), data["stop_reason"])
        return reply
    if data.get("type") in ("ai", "AIMessageChunk"):
        return _langchain(data)
    if vectors := objects_in(data.get("embeddings")):
        return _embeddings(data, GEMINI, vectors[0].get("values"))
    if (vectors := objects_in(data.get("data"))) and "embedding" in vectors[0]:
        return _embeddings(data, OPENAI, vectors[0]["embedding"])
    if is_gemini(data):
        return _gemini(data)
    reply = _identified(data, None)
    if data.get("role") in ("assistant", "model"):
        reply.add_choice(_parts_of(data), None)
    return reply if reply.usage or reply.messages else None


def is_gemini(data: Object) -> bool:
    candidates = objects_in(data.get("candidates"))
    return (
        any("content" in candidate or "finishReason" in candidate for candidate in candidates)
        or "usageMetadata" in data
        or first(data, "prompt_feedback", "promptFeedback") is not None
        or "prompt_token_count" in as_object(data.get("usage_metadata"))
    )


def _identified(data: Object, provider: str | None, operation: str = "chat") -> Reply:
    return Reply(
        provider,
        operation,
        as_text(first(data, "model", "model_version", "modelVersion")),
        as_text(first(data, "id", "response_id", "responseId")),
        read_usage(first(data, "usage", "usage_metadata", "usageMetadata")),
    )


def _parts_of(message: Object) -> list[Object]:
    parts: list[Object] = as_object(read_message({**message, "role": "assistant"}))["parts"]
    return parts


def _chat_completion(data: Object) -> Reply:
    reply = _identified(
        data, OPENAI, "text_completion" if data.get("object") == "text_completion" else "chat"
    )
    for choice in objects_in(data["choices"]):
        message = as_object(choice.get("message"))
        parts = _parts_of(message) if message else read_parts(choice.get("text"))
        reply.add_choice(parts, choice.get("finish_reason"))
    return reply


def _response(data: Object) -> Reply:
    reply = _identified(data, OPENAI)
    parts = []
    for item in objects_in(data.get("output")):
        parts += read_parts(item.get("content") if item.get("type") == "message" else item)
    status = data.get("status")
    reason = as_object(data.get("incomplete_details")).get("reason") or status
    reply.add_choice(parts, None if status in ("queued", "in_progress") else reason)
    reply.echo = {"instructions": as_text(data.get("instructions")), "tools": data.get("tools")}
    return reply


def _gemini(data: Object) -> Reply:
    reply = _identified(data, GEMINI, "generate_content")
    for candidate in objects_in(data.get("candidates")):
        parts = read_parts(as_object(candidate.get("content")).get("parts"))
        reply.add_choice(parts, first(candidate, "finish_reason", "finishReason"))
    if first(as_object(first(data, "prompt_feedback", "promptFeedback")), "block_reason", "blockReason"):
        reply.add_choice([], "content_filter")
    return reply


def _langchain(message: Object) -> Reply:
    about = as_object(message.get("response_metadata"))
    provider = as_text(about.get("model_provider"))
    reply = Reply(
        provider=provider and _LANGCHAIN_PROVIDERS.get(provider, provider),
        model=as_text(first(about, "model_name", "model")),
        id=as_text(about.get("id")),
        usage=read_usage(message.get("usage_metadata")) or read_usage(first(about, "token_usage", "usage")),
    )
    reply.add_choice(_parts_of(message), first(about, "finish_reason", "stop_reason"))
    return reply


def _embeddings(data: Object, provider: str, vector: object) -> Reply:
    reply = _identified(data, provider, "embeddings")
    reply.dimensions = len(as_list(vector)) or None
    return reply
