"""How each provider writes a scripted reply on the wire."""

import base64
import itertools
import json
import re
import struct
import uuid

CREATED = 1_798_900_000


def server_sent(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def error(api, status, message):
    message = message or f"Scripted HTTP {status}."
    if api == "anthropic":
        kind = {400: "invalid_request_error", 429: "rate_limit_error"}.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}}
    if api.startswith("gemini"):
        kind = {400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED"}.get(status, "INTERNAL")
        return {"error": {"code": status, "message": message, "status": kind}}
    kind = {400: "invalid_request_error", 429: "rate_limit_exceeded"}.get(status, "server_error")
    return {"error": {"message": message, "type": kind, "param": None, "code": kind}}


def _new_id(prefix):
    return prefix + uuid.uuid4().hex[:24]


def _pieces(text):
    """One piece for each word, and for each 8 characters of a long one."""
    return re.findall(r"\S{1,8}\s*|\s+", text)


def _as_text(call):
    return (
        call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments, ensure_ascii=False)
    )


def _openai_usage(used, given, made):
    return {
        f"{given}_tokens": used.input_tokens,
        f"{made}_tokens": used.output_tokens,
        "total_tokens": used.input_tokens + used.output_tokens,
        f"{given}_tokens_details": {
            "cached_tokens": used.cache_read_tokens,
            "cache_write_tokens": used.cache_write_tokens,
        },
        f"{made}_tokens_details": {"reasoning_tokens": used.reasoning_tokens},
    }


def chat(request, reply):
    message = {
        "role": "assistant",
        "content": reply.text or (None if reply.tool_calls else ""),
        "refusal": None,
    }
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning  # as DeepSeek and vLLM send it
    if reply.tool_calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": _as_text(call)}}
            for call in reply.tool_calls
        ]
    return {
        "id": _new_id("chatcmpl-"),
        "object": "chat.completion",
        "created": CREATED,
        "model": reply.model,
        "choices": [{"index": 0, "message": message, "finish_reason": reply.finish, "logprobs": None}],
        "usage": _openai_usage(reply.usage, "prompt", "completion"),
    }


def chat_stream(request, reply):
    whole = chat(request, reply)
    shared = {**whole, "object": "chat.completion.chunk", "usage": None}

    def chunk(delta, finish=None):
        return {**shared, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk({"role": "assistant", "content": "" if reply.text else None})
    yield from (chunk({"reasoning_content": piece}) for piece in _pieces(reply.reasoning))
    yield from (chunk({"content": piece}) for piece in _pieces(reply.text))
    for index, call in enumerate(reply.tool_calls):
        function = {"name": call.name, "arguments": ""}
        yield chunk(
            {"tool_calls": [{"index": index, "id": call.id, "type": "function", "function": function}]}
        )
        for piece in _pieces(_as_text(call)):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, reply.finish)
    if (request.body.get("stream_options") or {}).get("include_usage"):
        yield {**shared, "choices": [], "usage": whole["usage"]}
    yield "[DONE]"


def responses(request, reply):
    output = []
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        output.append({"type": "reasoning", "id": _new_id("rs_"), "summary": summary})
    if reply.text or not reply.tool_calls:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append(
            {
                "type": "message",
                "id": _new_id("msg_"),
                "role": "assistant",
                "status": "completed",
                "content": content,
            }
        )
    for call in reply.tool_calls:
        asked = {"call_id": call.id, "name": call.name, "arguments": _as_text(call)}
        output.append({"type": "function_call", "id": _new_id("fc_"), "status": "completed", **asked})
    cut_by = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(reply.finish)
    return {
        "id": _new_id("resp_"),
        "object": "response",
        "created_at": CREATED,
        "model": reply.model,
        "status": "incomplete" if cut_by else "completed",
        "incomplete_details": {"reason": cut_by} if cut_by else None,
        "error": None,
        "instructions": request.body.get("instructions"),
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": request.body.get("tools") or [],
        "usage": _openai_usage(reply.usage, "input", "output"),
    }


def responses_stream(request, reply):
    whole = responses(request, reply)
    numbers = itertools.count()

    def event(kind, **fields):
        return {"type": f"response.{kind}", "sequence_number": next(numbers), **fields}

    begun = {**whole, "status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
    yield event("created", response=begun)
    yield event("in_progress", response=begun)
    for index, item in enumerate(whole["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {"message": {"content": []}, "reasoning": {"summary": []}, "function_call": {"arguments": ""}}
        yield event("output_item.added", output_index=index, item={**item, **empty[item["type"]]})
        if item["type"] == "function_call":
            for piece in _pieces(item["arguments"]):
                yield event("function_call_arguments.delta", delta=piece, **at)
            yield event("function_call_arguments.done", arguments=item["arguments"], **at)
        else:
            if item["type"] == "message":
                [part], part_kind, text_kind = item["content"], "content_part", "output_text"
                at |= {"content_index": 0, "logprobs": []}
            else:
                [part], part_kind, text_kind = (
                    item["summary"],
                    "reasoning_summary_part",
                    "reasoning_summary_text",
                )
                at |= {"summary_index": 0}
            yield event(f"{part_kind}.added", part={**part, "text": ""}, **at)
            yield from (event(f"{text_kind}.delta", delta=piece, **at) for piece in _pieces(part["text"]))
            yield event(f"{text_kind}.done", text=part["text"], **at)
            yield event(f"{part_kind}.done", part=part, **at)
        yield event("output_item.done", output_index=index, item=item)
    yield event(whole["status"], response=whole)


def _vector(size):
    return [index % 8 / 8 for index in range(size or 8)]


def embeddings(request, reply):
    given = request.body["input"]
    count = 1 if isinstance(given, str) or isinstance(given[0], int) else len(given)
    vector = _vector(request.body.get("dimensions"))
    if request.body.get("encoding_format") == "base64":
        vector = base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
    return {
        "object": "list",
        "model": reply.model,
        "data": [{"object": "embedding", "index": index, "embedding": vector} for index in range(count)],
        "usage": {"prompt_tokens": reply.usage.input_tokens, "total_tokens": reply.usage.input_tokens},
    }


def anthropic(request, reply):
    content = (
        [{"type": "thinking", "thinking": reply.reasoning, "signature": "c2ln"}] if reply.reasoning else []
    )
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    for call in reply.tool_calls:
        content.append({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments})
    used = reply.usage
    reasons = {
        "stop": "end_turn",
        "tool_calls": "tool_use",
        "length": "max_tokens",
        "content_filter": "refusal",
    }
    return {
        "id": _new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": content,
        "stop_reason": reasons[reply.finish],
        "stop_sequence": None,
        "usage": {
            "input_tokens": used.input_tokens - used.cache_read_tokens - used.cache_write_tokens,
            "cache_read_input_tokens": used.cache_read_tokens,
            "cache_creation_input_tokens": used.cache_write_tokens,
            "output_tokens": used.output_tokens,
            "output_tokens_details": {"thinking_tokens": used.reasoning_tokens},
        },
    }


def anthropic_stream(request, reply):
    whole = anthropic(request, reply)
    usage = whole["usage"]
    so_far = {**usage, "output_tokens": 1, "output_tokens_details": None}
    yield {"type": "message_start", "message": {**whole, "content": [], "stop_reason": None, "usage": so_far}}
    yield {"type": "ping"}
    calls = iter(reply.tool_calls)
    for index, block in enumerate(whole["content"]):
        kind = block["type"]
        if kind == "tool_use":
            empty = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in _pieces(_as_text(next(calls)))]
        else:
            empty = {kind: ""}
            deltas = [{"type": f"{kind}_delta", kind: piece} for piece in _pieces(block[kind])]
        yield {"type": "content_block_start", "index": index, "content_block": {**block, **empty}}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    totals = {key: usage[key] for key in ("input_tokens", "output_tokens", "output_tokens_details")}
    stop = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": totals}
    yield {"type": "message_stop"}


def gemini(request, reply):
    parts = [{"text": reply.reasoning, "thought": True}] if reply.reasoning else []
    if reply.text:
        parts.append({"text": reply.text})
    for call in reply.tool_calls:
        parts.append({"functionCall": {"id": call.id, "name": call.name, "args": call.arguments}})
    used = reply.usage
    counts = {
        "promptTokenCount": used.input_tokens,
        "cachedContentTokenCount": used.cache_read_tokens,
        "candidatesTokenCount": used.output_tokens - used.reasoning_tokens,
        "thoughtsTokenCount": used.reasoning_tokens,
        "totalTokenCount": used.input_tokens + used.output_tokens,
    }
    finish = {"length": "MAX_TOKENS", "content_filter": "SAFETY"}.get(reply.finish, "STOP")
    return {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": finish}],
        "usageMetadata": {name: count for name, count in counts.items() if count},
        "modelVersion": reply.model,
        "responseId": _new_id(""),
    }


def gemini_stream(request, reply):
    whole = gemini(request, reply)
    [candidate] = whole["candidates"]
    parts = []
    for part in candidate["content"]["parts"]:
        parts += [{**part, "text": piece} for piece in _pieces(part["text"])] if "text" in part else [part]
    so_far = {"promptTokenCount": reply.usage.input_tokens, "totalTokenCount": reply.usage.input_tokens}
    for part in parts[:-1]:
        content = {"role": "model", "parts": [part]}
        yield {**whole, "candidates": [{"index": 0, "content": content}], "usageMetadata": so_far}
    yield {**whole, "candidates": [{**candidate, "content": {"role": "model", "parts": parts[-1:]}}]}


def gemini_embeddings(request, reply):
    asked = request.body["requests"]
    return {"embeddings": [{"values": _vector(one.get("outputDimensionality"))} for one in asked]}


PLAIN = {
    write.__name__: write for write in (chat, responses, embeddings, anthropic, gemini, gemini_embeddings)
}
STREAMED = {
    "chat": chat_stream,
    "responses": responses_stream,
    "anthropic": anthropic_stream,
    "gemini": gemini_stream,
}
