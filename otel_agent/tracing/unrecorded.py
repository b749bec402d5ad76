"""Arguments that are not recorded as they come: left out ones, and what a framework passes in."""

import inspect
import re
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from xxhash import xxh3_64_digest

from otel_agent.tracing.values.capture import encode
from otel_agent.tracing.values.families import classify
from otel_agent.tracing.values.walker import LOST, Walker, fields_of

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+>")
_ROOM_FOR_FIELDS = 1024
_ROOM_FOR_A_VALUE = 65536
_INJECTED = re.compile(r"\b(RunnableConfig|Injected(?:State|Store|ToolCallId))\b")

_first_seen: dict[int, tuple[weakref.ref[Any], bytes]] = {}


def digest_of_object(owner: Any) -> bytes:
    """Its class and its fields as they first were.

    So an object that counts its calls stays the same one, and so does an equal one made for each call.
    """
    key = id(owner)
    if (seen := _first_seen.get(key)) is not None and seen[0]() is owner:
        return seen[1]
    kind: Any = type(owner)
    if issubclass(kind, type):
        digest = _digest(Walker().plain(owner))
    else:
        fields = fields_of(owner, classify(kind))
        digest = _digest([kind.__qualname__, Walker(_ROOM_FOR_FIELDS).plain(fields)])
    with suppress(TypeError):  # it takes no weak reference, so is read each time
        _first_seen[key] = weakref.ref(owner, lambda _, forget=_first_seen.pop: forget(key, None)), digest  # type: ignore[misc]
    return digest


def digest_of_value(value: Any) -> bytes:
    kind: type = type(value)
    if kind is str or kind is bytes:
        return xxh3_64_digest(value.encode(errors="surrogatepass") if kind is str else value)
    walker = Walker(_ROOM_FOR_A_VALUE)
    plain = walker.plain(value)
    if walker.shape == [LOST] and classify(kind).family == "object":
        return digest_of_object(value)
    return _digest(plain)


def _digest(plain: Any) -> bytes:
    return xxh3_64_digest(_ADDRESS.sub(">", encode(plain)).encode())


def steady_form(parameter: inspect.Parameter) -> Callable[[Any], Any] | None:
    """How to record an argument that LangChain fills in, or None for any other.

    Those hold ids that are new on every call, which would hide every loop and fail every replay.
    """
    annotation = parameter.annotation
    kinds = (annotation, *getattr(annotation, "__args__", ()), *getattr(annotation, "__metadata__", ()))
    for kind in kinds:
        name = kind if isinstance(kind, str) else (kind if isinstance(kind, type) else type(kind)).__name__
        if found := _INJECTED.search(name):
            return _own_settings if found[1] == "RunnableConfig" else _Named(found[1])
    return None


class _Named:
    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, value: Any) -> str:
        return f"<{self._name}>"


def _own_settings(config: Any) -> Any:
    settings = config.get("configurable") if isinstance(config, dict) else None
    if not isinstance(settings, dict):
        return "<RunnableConfig>"
    theirs = ("__", "checkpoint_", "thread_id")
    return {"configurable": {key: item for key, item in settings.items() if not str(key).startswith(theirs)}}
