"""What a model step records: the GenAI attributes of its request and its reply."""

import time
from typing import Any, NamedTuple

from opentelemetry.util.types import AttributeValue

from otel_agent.spans import names
from otel_agent.spans.providers.replies import Reply, read_reply
from otel_agent.spans.providers.requests import Request, read_request
from otel_agent.spans.providers.streams import StreamedReply


class Recorded(NamedTuple):
    """Values by attribute name. `content` is plain data, still to be encoded and masked."""

    facts: dict[str, AttributeValue]
    content: dict[str, Any]


class ModelCall:
    """Reads one call from plain data. Make it as the call starts: time to first chunk counts from then."""

    __slots__ = ("_first_chunk_after", "_model", "_request_content", "_started", "_stream")

    def __init__(self, model: str | None) -> None:
        self._model = model
        self._started = time.perf_counter()
        self._first_chunk_after: float | None = None
        self._request_content: tuple[str, ...] = ()
        self._stream = StreamedReply()

    def request(self, arguments: dict[str, Any]) -> Recorded:
        request = read_request(arguments)
        facts: dict[str, AttributeValue] = {
            names.REQUEST_PREFIX + name: value for name, value in request.settings.items()
        }
        self._model = self._model or request.model
        if self._model:
            facts[names.REQUEST_MODEL] = self._model
        content = _content_of(request)
        self._request_content = tuple(content)
        return Recorded(facts, content)

    def reply(self, plain: object) -> Recorded:
        if isinstance(plain, str | list):  # the text alone, or a stream's chunks gathered by the caller
            for chunk in [plain] if isinstance(plain, str) else plain:
                self._stream.add(chunk)
            return self._recorded(self._stream.reply())
        return self._recorded(read_reply(plain) or read_reply(_only_message_in(plain)))

    def chunk(self, plain: object) -> None:
        if self._first_chunk_after is None:
            self._first_chunk_after = time.perf_counter() - self._started
        self._stream.add(plain)

    def streamed(self) -> Recorded:
        """The reply as far as it came, whether the stream ended, failed or was left."""
        recorded = self._recorded(self._stream.reply())
        recorded.facts[names.REQUEST_STREAM] = True
        if self._first_chunk_after is not None:
            recorded.facts[names.TIME_TO_FIRST_CHUNK] = self._first_chunk_after
        return recorded

    def _recorded(self, reply: Reply | None) -> Recorded:
        if reply is None:
            return Recorded({}, {})
        known: dict[str, AttributeValue | None] = {
            names.OPERATION: None if reply.operation == "chat" else reply.operation,
            names.PROVIDER: reply.provider,
            names.RESPONSE_MODEL: reply.model,
            names.RESPONSE_ID: reply.id,
            names.FINISH_REASONS: tuple(reply.finish_reasons),
            names.EMBEDDING_DIMENSIONS: reply.dimensions,
        }
        facts: dict[str, AttributeValue] = {name: value for name, value in known.items() if value}
        if usage := reply.usage:
            facts[names.INPUT_TOKENS] = usage.input_tokens
            if reply.operation != "embeddings":
                facts[names.OUTPUT_TOKENS] = usage.output_tokens
            for name, count in (
                (names.CACHE_READ_TOKENS, usage.cache_read_tokens),
                (names.CACHE_WRITE_TOKENS, usage.cache_write_tokens),
                (names.REASONING_TOKENS, usage.reasoning_tokens),
            ):
                if count:
                    facts[name] = count
        echoed = _content_of(read_request(reply.echo)) if reply.echo else {}
        content = {name: value for name, value in echoed.items() if name not in self._request_content}
        if reply.messages:
            content[names.OUTPUT_MESSAGES] = reply.messages
        return Recorded(facts, content)


def _only_message_in(update: object) -> object:
    """A LangGraph node returns its model's reply as an update to the state."""
    messages = update.get("messages") if isinstance(update, dict) else None
    return messages[0] if isinstance(messages, list) and len(messages) == 1 else messages


def _content_of(request: Request) -> dict[str, Any]:
    found = {
        names.INPUT_MESSAGES: request.messages,
        names.SYSTEM_INSTRUCTIONS: request.system,
        names.TOOL_DEFINITIONS: request.tools,
    }
    return {name: value for name, value in found.items() if value}
