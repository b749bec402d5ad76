"""What the scripted model answers in the recordings."""

import json
import re
from dataclasses import replace

from tests.support.model_server import Reply, Tokens, ToolCall

HEALTHY = "Do I need an umbrella in Taipei or Tainan?"
LOOPING = "Summarise missing.txt."
FAILING = "Answer during an outage."

DATED = {"gpt-4o-mini": "gpt-4o-mini-2024-07-18", "claude-sonnet-4-5": "claude-sonnet-4-5-20250929"}

_CALL_ID = re.compile(r"call_\d+_\d+")


def reply_to(request):
    history = json.dumps(request.messages)
    if FAILING in history:
        return Reply("The model is out of service.", status=400)
    # smolagents leaves a failed call out of the history, and keeps its error.
    attempts = (
        history.count("No such file")
        if "final_answer" in request.tools
        else len(set(_CALL_ID.findall(history)))
    )
    if LOOPING in history and attempts < 4:
        reply = Reply(tool_calls=[ToolCall("read_file", {"path": "missing.txt"})])
    elif HEALTHY in history and "Showers" not in history:
        reply = Reply(tool_calls=[ToolCall("get_weather", {"city": city}) for city in ("Taipei", "Tainan")])
    elif "final_answer" in request.tools:  # how smolagents ends a run
        reply = Reply(tool_calls=[ToolCall("final_answer", {"answer": "Take an umbrella."})])
    else:
        reply = Reply("Take an umbrella.")
    # A plain greeting always uses the same tokens, and takes long enough for parallel calls to overlap.
    number = 0 if "Hello" in history else request.number
    return replace(reply, usage=_usage(request, number), model=DATED.get(request.model), delay=0.03)


def _usage(request, number):
    if request.api == "anthropic":
        # More new input than cached, so that leaving the cache out does not give itself away.
        return Tokens(3000 + 37 * number, 60 + number, 900, 150 + number)
    return Tokens(1500 + 37 * number, 60 + number, 1024, 0, 8 + number)
