"""Each provider's stream chunks.

Each builder makes its provider's own whole reply, so that `read_reply` reads both kinds of call.
Text is gathered in lists and joined once, which keeps a long stream linear.
"""

from collections import defaultdict
from typing import Any, Protocol

import msgspec

from otel_agent.spans.providers.replies import Reply, is_gemini, read_reply
from otel_agent.spans.providers.shapes import Object, as_index, as_object, as_text, first, objects_in, present
from otel_agent.spans.providers.usage import added, read_usage
from otel_agent.spans.usage import Usage

_RESPONSE_FIELDS = {
    "response.output_text.delta": "content",
    "response.refusal.delta": "content",
    "response.reasoning_text.delta": "text",
    "response.reasoning_summary_text.delta": "text",
    "response.function_call_arguments.delta": "arguments",
    "response.custom_tool_call_input.delta": "input",
}


class Builder(Protocol):
    def ends_at(self, chunk: Object) -> bool:
        """Whether `chunk` is the first of another reply."""

    def add(self, chunk: Object) -> None: ...

    def reply(self) -> Reply | None: ...


def builder_for(chunk: Object) -> type[Builder] | None:
    kind = chunk.get("type")
    if not isinstance(kind, str):
        return _ChatCompletion if "choices" in chunk else _Gemini if is_gemini(chunk) else None
    if kind.startswith("response."):
        return _Response
    if kind.startswith(("content_block_", "message_")):
        return _Anthropic
    return _LangChain if kind == "AIMessageChunk" else None


class _Growing:
    """An object whose text fields arrive in pieces."""

    __slots__ = ("fields", "pieces")

    def __init__(self, fields: Object | None = None) -> None:
        self.fields = dict(fields or {})
        self.pieces: defaultdict[str, list[str]] = defaultdict(list)

    def extend(self, field: str, piece: object) -> None:
        if piece and isinstance(piece, str):
            self.pieces[field].append(piece)

    def whole(self) -> Object:
        return {**self.fields, **{field: "".join(pieces) for field, pieces in self.pieces.items()}}


class _ToolCalls:
    """Calls in the making, as Chat Completions and LangChain stream them."""

    def __init__(self) -> None:
        self._calls: list[_Growing] = []
        self._at: dict[int, _Growing] = {}

    def add(self, piece: Object) -> None:
        index, call_id = as_index(piece.get("index")), piece.get("id")
        call = self._at.get(index)
        # Some servers give every call the same index, and tell them apart by id.
        if call is None or (call_id and call_id != call.fields["id"]):
            call = self._at[index] = _Growing({"id": call_id})
            self._calls.append(call)
        asked = as_object(piece.get("function") or piece.get("custom")) or piece
        if name := asked.get("name"):
            call.fields["name"] = name
        call.extend("arguments", first(asked, "arguments", "args", "input"))

    def whole(self) -> list[Object]:
        return [call.whole() for call in self._calls]


class _ChatCompletion:
    def __init__(self) -> None:
        self._head: Object = {}
        self._messages: defaultdict[int, _Growing] = defaultdict(_Growing)
        self._calls: defaultdict[int, _ToolCalls] = defaultdict(_ToolCalls)
        self._reasons: dict[int, Any] = {}

    def ends_at(self, chunk: Object) -> bool:
        if not self._reasons or chunk.get("id") == self._head.get("id"):
            return False
        # Some servers give each chunk an id of its own, but only a reply's first one has the role.
        return any(as_object(choice.get("delta")).get("role") for choice in objects_in(chunk["choices"]))

    def add(self, chunk: Object) -> None:
        for key in ("id", "model", "object", "usage"):
            if value := chunk.get(key):
                self._head[key] = value
        for choice in objects_in(chunk["choices"]):
            index = as_index(choice.get("index"))
            message = self._messages[index]
            delta = as_object(choice.get("delta") or choice.get("message"))
            message.extend("content", delta.get("content") or choice.get("text"))
            for field in ("reasoning_content", "reasoning", "refusal"):
                if piece := delta.get(field):
                    message.extend(field, piece)
            if audio := delta.get("audio"):
                message.extend("content", as_object(audio).get("transcript"))
            if calls := delta.get("tool_calls") or delta.get("function_call"):
                for call in objects_in(calls if isinstance(calls, list) else [calls]):
                    self._calls[index].add(call)
            if reason := choice.get("finish_reason"):
                self._reasons[index] = reason

    def reply(self) -> Reply | None:
        choices = [
            {
                "message": {**self._messages[index].whole(), "tool_calls": self._calls[index].whole()},
                "finish_reason": self._reasons.get(index),
            }
            for index in sorted(self._messages) or [0]
        ]
        return read_reply({**self._head, "choices": choices})


class _Response:
    """The last event holds the whole response. The pieces matter when the caller leaves before it."""

    def __init__(self) -> None:
        self._response: Object = {}
        self._items: dict[int, _Growing] = {}

    def ends_at(self, chunk: Object) -> bool:
        return bool(chunk["type"] == "response.created")

    def add(self, chunk: Object) -> None:
        index = as_index(chunk.get("output_index"))
        if field := _RESPONSE_FIELDS.get(chunk["type"]):
            if index not in self._items:
                self._items[index] = _Growing({"type": "message"})
            self._items[index].extend(field, chunk.get("delta"))
        elif item := as_object(chunk.get("item")):
            self._items[index] = _Growing(item)
        elif response := as_object(chunk.get("response")):
            self._response = response

    def reply(self) -> Reply | None:
        output = self._response.get("output") or [item.whole() for item in self._items.values()]
        return read_reply({**self._response, "object": "response", "output": output})


class _Anthropic:
    def __init__(self) -> None:
        self._message: Object = {"stop_reason": None}
        self._usage: Object = {}
        self._blocks: defaultdict[int, _Growing] = defaultdict(lambda: _Growing({"type": "text"}))

    def ends_at(self, chunk: Object) -> bool:
        return bool(chunk["type"] == "message_start")

    def add(self, chunk: Object) -> None:
        kind = chunk["type"]
        if kind == "content_block_delta":
            block, delta = self._blocks[as_index(chunk.get("index"))], as_object(chunk.get("delta"))
            block.extend("text", delta.get("text"))
            block.extend("thinking", delta.get("thinking"))
            block.extend("input", delta.get("partial_json"))
        elif kind == "content_block_start":
            self._blocks[as_index(chunk.get("index"))] = _Growing(as_object(chunk.get("content_block")))
        elif kind in ("message_start", "message_delta"):
            news = as_object(first(chunk, "message", "delta"))
            self._message |= present(news)
            # The counts are running totals, and a later event may leave some out.
            self._usage |= present(as_object(chunk.get("usage") or news.get("usage")))

    def reply(self) -> Reply | None:
        content = [block.whole() for block in self._blocks.values()]
        return read_reply({**self._message, "content": content, "usage": self._usage})


class _Gemini:
    def __init__(self) -> None:
        self._head: Object = {}
        self._usage: Object = {}
        self._parts: defaultdict[int, list[_Growing]] = defaultdict(list)
        self._reasons: dict[int, Any] = {}

    def ends_at(self, chunk: Object) -> bool:
        keys = ("response_id", "responseId")
        return bool(self._reasons) and first(chunk, *keys) not in (first(self._head, *keys), None)

    def add(self, chunk: Object) -> None:
        self._head |= present(chunk)
        self._usage |= present(as_object(first(chunk, "usage_metadata", "usageMetadata")))
        for candidate in objects_in(chunk.get("candidates")):
            index = as_index(candidate.get("index"))
            parts = self._parts[index]
            for part in objects_in(as_object(candidate.get("content")).get("parts")):
                text = as_text(part.get("text"))
                if not (
                    text
                    and parts
                    and parts[-1].pieces
                    and parts[-1].fields.get("thought") == part.get("thought")
                ):
                    parts.append(_Growing(part))
                parts[-1].extend("text", text)
            if reason := first(candidate, "finish_reason", "finishReason"):
                self._reasons[index] = reason

    def reply(self) -> Reply | None:
        candidates = [
            {
                "content": {"parts": [part.whole() for part in parts]},
                "finish_reason": self._reasons.get(index),
            }
            for index, parts in sorted(self._parts.items())
        ]
        return read_reply({**self._head, "candidates": candidates, "usage": self._usage})


class _LangChain:
    def __init__(self) -> None:
        self._message = _Growing({"type": "ai"})
        self._calls = _ToolCalls()
        self._about: Object = {}
        self._usage: Usage | None = None

    def ends_at(self, chunk: Object) -> bool:
        return False

    def add(self, chunk: Object) -> None:
        content = chunk.get("content")
        self._message.extend("content", content)
        for block in objects_in(content):
            self._message.extend("content", block.get("text"))
            self._message.extend("reasoning", first(block, "thinking", "reasoning"))
        for call in objects_in(chunk.get("tool_call_chunks")):
            self._calls.add(call)
        self._about |= as_object(chunk.get("response_metadata"))
        # Unlike the providers' own, LangChain's counts are increments.
        self._usage = added(self._usage, read_usage(chunk.get("usage_metadata")))

    def reply(self) -> Reply | None:
        whole = {**self._message.whole(), "tool_calls": self._calls.whole(), "response_metadata": self._about}
        reply = read_reply(whole)
        return reply and msgspec.structs.replace(reply, usage=self._usage or reply.usage)
