"""Lists that OpenInference and older OpenLLMetry spread over many attributes, one for each field."""

from typing import Any

from otel_agent.spans.providers.shapes import Object, as_object
from otel_agent.spans.record import Attributes

# Segments that only repeat what the list holds, as in "tool_calls.0.tool_call.id".
_FILLERS = frozenset({"message", "message_content", "tool_call", "tool", "document", "embedding"})
_DEEPEST = 12


def flat_list(attributes: Attributes, prefix: str) -> list[Object]:
    """The items under `prefix.0`, `prefix.1` and so on, with their fields nested again."""
    tree: Object = {}
    for key, value in attributes.items():
        if key.startswith(prefix + "."):
            path = [part for part in key[len(prefix) + 1 :].split(".", _DEEPEST) if part not in _FILLERS]
            branch = tree
            for part in path[:-1]:
                if type(branch.get(part)) is not dict:
                    branch[part] = {}
                branch = branch[part]
            if path:
                branch[path[-1]] = dict(value) if type(value) is dict else value
    items = _with_lists(tree, _DEEPEST)
    return [as_object(item) for item in items] if isinstance(items, list) else []


def flat_messages(attributes: Attributes, prefix: str) -> list[Object]:
    """Messages in the shape of OpenAI's."""
    messages = flat_list(attributes, prefix)
    for message in messages:
        if contents := message.pop("contents", None):
            message["content"] = contents
    return messages


def _with_lists(tree: Any, depth: int) -> Any:
    if type(tree) is not dict or not depth:
        return tree
    if tree and all(key.isdecimal() and len(key) < 10 for key in tree):
        return [_with_lists(tree[key], depth - 1) for key in sorted(tree, key=int)]
    return {key: _with_lists(value, depth - 1) for key, value in tree.items()}
