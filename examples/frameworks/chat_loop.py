"""An agent with no framework, for the examples of instrumentors that trace the `openai` client."""

import json


def answer(client, question, tools):
    """`tools` are `get_weather` and `read_file`, traced in the example's own way."""
    by_name = {tool.__name__: tool for tool in tools}
    offered = [_offer("get_weather", "city"), _offer("read_file", "path")]
    messages = [{"role": "user", "content": question}]
    for _ in range(10):
        reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=offered)
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            try:
                result = by_name[call.function.name](**json.loads(call.function.arguments))
            except FileNotFoundError as error:
                result = str(error)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return "I ran out of turns."


def _offer(name, parameter):
    schema = {"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]}
    return {"type": "function", "function": {"name": name, "parameters": schema}}
