"""Putting a stream's chunks together into the reply that a plain call would have given."""

from otel_agent.spans.providers.chunks import Builder, builder_for
from otel_agent.spans.providers.replies import Reply, read_reply
from otel_agent.spans.providers.shapes import Object, as_object, first
from otel_agent.spans.providers.usage import added, read_usage


class StreamedReply:
    """Takes chunks of OpenAI, Anthropic, Gemini or LangChain, or pieces of text, and ignores the rest.

    A stream may hold several replies in a row, as when Gemini's SDK runs tools itself; they add up.
    """

    __slots__ = ("_builders", "_text", "_whole")

    def __init__(self) -> None:
        self._builders: list[Builder] = []
        self._text: list[str] = []
        self._whole: Object | None = None

    def add(self, chunk: object) -> None:
        if isinstance(chunk, str):
            self._text.append(chunk)
            return
        if not isinstance(chunk, dict):
            return
        if chunk.get("type") == "chunk":  # the event that `chat.completions.stream()` puts around it
            chunk = as_object(chunk.get("chunk"))
        builder = builder_for(chunk)
        if builder is None:
            # A generator that yields text may end with the whole reply, or with its usage.
            if read_usage(first(chunk, "usage", "usage_metadata")):
                self._whole = chunk
            return
        builders = self._builders
        if not builders or type(builders[-1]) is not builder or builders[-1].ends_at(chunk):
            builders.append(builder())
        builders[-1].add(chunk)

    def reply(self) -> Reply | None:
        """The reply so far, or None if no chunk was recognised."""
        replies = [reply for builder in self._builders if (reply := builder.reply())]
        total = replies[0] if replies else read_reply(self._whole) or Reply()
        for later in replies[1:]:
            total.messages += later.messages
            total.finish_reasons = later.finish_reasons
            total.usage = added(total.usage, later.usage)
        if self._text and not total.messages:
            total.add_choice([{"type": "text", "content": "".join(self._text)}], None)
        return total if total != Reply() else None
