"""What a tool hands back to the model: a short error text, or a result of bounded length."""

import re
from typing import Any

from otel_agent.faults import contained
from otel_agent.spans import names
from otel_agent.tracing.errors import message_of
from otel_agent.tracing.step import LARGEST_REPLY_BYTES, Step
from otel_agent.tracing.values.capture import capture_text, encode
from otel_agent.tracing.values.walker import to_plain

_MAX_ERROR_BYTES = 500
_LAST_WORD = re.compile(r"[!#-~]{1,200}\Z")


def error_text(step: Step, error: Exception) -> str:
    """It is masked, since it goes to a model's provider."""
    message = capture_text(message_of(error), step.recording.masker, _MAX_ERROR_BYTES)
    return f"Error: {type(error).__name__}: {message}".removesuffix(": ")


def capped(step: Step, result: Any, max_output: int) -> Any:
    """The result itself if its text fits in `max_output` characters, or else its start and a notice."""
    with contained("capping a tool's output"):
        text = result if isinstance(result, str) else encode(to_plain(result, LARGEST_REPLY_BYTES))
        if len(text) > max_output:
            notice = f"…[cut from {len(text)} characters]"
            start = text[: max(max_output - len(notice), 0)]
            # Half a key or address would slip past masking when it returns in the next prompt.
            last_word = _LAST_WORD.search(start, max(len(start) - 201, 0))
            if last_word and 0 < last_word.start() > len(start) - 200:
                start = start[: last_word.start()]
            result = start + notice
            step.attributes[names.OUTPUT_SIZE] = len(result)
    return result
