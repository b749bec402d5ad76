"""A scripted stand-in for a model. It answers in OpenAI's shape, with made-up token counts."""

import json
import time
import uuid
from collections.abc import Iterable
from typing import Any

Message = dict[str, Any]
Line = str | tuple[str, dict[str, Any]]  # words, or a tool's name and arguments


class ScriptedModel:
    def __init__(self, lines: Iterable[Line]) -> None:
        self._lines = iter(lines)

    def complete(self, model: str, messages: list[Message]) -> dict[str, Any]:
        line = next(self._lines)
        message: Message = {"role": "assistant", "content": line}
        if not isinstance(line, str):
            function = {"name": line[0], "arguments": json.dumps(line[1], ensure_ascii=False)}
            call = {"id": f"call_{uuid.uuid4().hex[:20]}", "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [call]}
        input_tokens, output_tokens = 600 + len(str(messages)) // 4, 12 + len(str(line)) // 4
        time.sleep(0.02 + output_tokens / 1000)
        finish_reason = "stop" if isinstance(line, str) else "tool_calls"
        return {
            "id": f"scripted-{uuid.uuid4().hex[:20]}",
            "object": "chat.completion",
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {"prompt_tokens": input_tokens, "completion_tokens": output_tokens},
        }
