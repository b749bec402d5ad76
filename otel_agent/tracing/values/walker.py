"""Turns any value into plain JSON data, in bounded time, by reading fields in place.

It runs none of the value's own code: no `repr`, no property, no iterator.

Beside the data it notes the value's shape, which is what JSON loses and replay needs. A shape is None
for plain JSON, or `[label, runs, key runs]` with the empty tail left off. A run `[first, last, shape]`
gives the shape of the items at those positions; positions are used because keys may be private.
"""

import collections
import datetime
import math
import types
import zlib
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec

from otel_agent.spans.otlp_rules import finite
from otel_agent.tracing.values import media
from otel_agent.tracing.values.families import VALIDATION_ERROR, Class, classify
from otel_agent.tracing.values.raw_responses import fields_of_raw_response

Shape = list[Any] | None

DEFAULT_MAX_BYTES = 1 << 20
LOST = "lost"  # the label of a value that only left a description
DETAIL = "|"  # in a label, before a datetime's zone, a deque's length or a defaultdict's factory
FACTORIES = {kind.__name__: kind for kind in (list, dict, set, int, float, str, collections.Counter)}
MAX_DEPTH = 100

_MAX_OBJECT_DEPTH = 4  # ordinary objects point at each other, and so at the whole program
_EXACT_INTEGERS = 2**53  # viewers round anything larger
_SHORT = 64
_MANY = 4
_OVERDRAFT = 4096  # lets the small fields that follow a huge one still show
_LONGEST_SECRET = 4096
_MEDIA_TYPE_KEYS = ("media_type", "mime_type", "mimeType")
_SEQUENCES = (list, tuple, collections.deque, set, frozenset)


def add_run(runs: list[list[Any]], position: int, shape: Shape) -> None:
    if runs and runs[-1][1] == position - 1 and runs[-1][2] == shape:
        runs[-1][1] = position
    else:
        runs.append([position, position, shape])


class Walker:
    """`room` is the JSON that it may still produce. After `plain`, `shape` is that value's shape."""

    __slots__ = ("_inside", "_mask", "_object_depth", "room", "shape", "whole")

    def __init__(self, room: int = DEFAULT_MAX_BYTES, mask: Callable[[str], str] = str) -> None:
        self.room = room
        self.whole = True
        self.shape: Shape = None
        self._mask = mask
        self._inside: list[int] = []
        self._object_depth = 0

    def plain(self, value: Any) -> Any:
        kind: Any = type(value)
        self.shape = None
        self.room -= 2
        if kind is not dict:
            if kind is str:
                return self._text(value)
            if value is None or kind is bool:
                return value
            if kind is int:
                return value if -_EXACT_INTEGERS <= value <= _EXACT_INTEGERS else self._huge_integer(value)
            if kind is float:
                return value if math.isfinite(value) else self._labelled("float", finite(value))

        inside, identity = self._inside, id(value)
        if identity in inside:
            return self._dropped("<cycle>")
        if len(inside) >= MAX_DEPTH:
            return self._dropped("<nested too deeply>")
        inside.append(identity)
        try:
            if kind is dict:
                return self._dict(value)
            if kind is list:
                return (len(value) >= _MANY and self._text_rows(value)) or self._list(value, len(value))
            known = classify(kind)
            return getattr(self, "_read_" + known.family)(value, known)
        except Exception:  # changed by another thread, half built, or just odd: it costs only itself
            return self._opaque(value)
        finally:
            inside.pop()

    def _text(self, text: str) -> str:
        if len(text) > _SHORT:
            if media.may_hold_media((text,)):
                if description := media.describe_base64(text):
                    return self._media(description)
                text, original = media.without_data_urls(text), text
                self.whole = self.whole and text == original
            if len(text) > self.room + _OVERDRAFT:
                # Cutting could leave half a secret that no rule knows, so mask beyond the cut first.
                start = self._mask(text[: max(self.room, 0) + _LONGEST_SECRET])[:-_LONGEST_SECRET]
                self.whole = False
                self.room = min(self.room, 0) - _SHORT
                return f"{start}…[cut from {len(text)} characters]"
        self.room -= len(text)
        return text

    def _text_rows(self, items: list[Any]) -> list[dict[str, str]] | None:
        """A copy of a list whose items are dicts of ordinary text, as a chat is, without a call for each."""
        if type(items[0]) is not dict or len(items) > self.room or set(map(type, items)) != {dict}:
            return None
        if sum(map(len, items)) > self.room or len(self._inside) >= MAX_DEPTH:
            return None
        rows = list(map(dict.copy, items))
        texts = list(chain.from_iterable(map(dict.values, rows)))
        if set(map(type, texts)) != {str} or set(map(type, keys := list(chain.from_iterable(rows)))) != {str}:
            return None
        size = sum(map(len, keys)) + sum(map(len, texts)) + 3 * len(keys) + 2 * len(rows)
        if size > self.room or "data" in keys or media.may_hold_media(texts):
            return None
        self.room -= size
        return rows

    def _list(self, items: Iterable[Any], count: int, label: str = "") -> list[Any]:
        result: list[Any] = []
        runs: list[list[Any]] = []
        for item in items:
            if self.room < 0 and (len(result) >= 8 or self.room < -_OVERDRAFT):
                self.whole = False
                result.append(f"…[cut: {count - len(result)} more items]")
                break
            result.append(self.plain(item))
            if self.shape is not None:
                add_run(runs, len(result) - 1, self.shape)
        self.shape = [label, runs] if runs else [label] if label else None
        return result

    def _dict(self, fields: dict[Any, Any], label: str = "") -> dict[str, Any]:
        result: dict[str, Any] = {}
        runs: list[list[Any]] = []
        key_runs: list[list[Any]] = []
        for key, item in fields.items():
            if self.room < -_OVERDRAFT:
                self.whole = False
                result[f"…[cut: {len(fields) - len(result)} more items]"] = None
                break
            if type(key) is not str or len(key) > _LONGEST_SECRET or key_runs:
                key = self._key(key, result, key_runs)
            kind = type(item)
            # The commonest values are their own plain form, which spares a call for each.
            if kind is str and len(item) <= _SHORT:
                self.room -= len(key) + len(item) + 3
            elif (
                item is None or kind is bool or (kind is int and -_EXACT_INTEGERS <= item <= _EXACT_INTEGERS)
            ):
                self.room -= len(key) + 5
            else:
                self.room -= len(key) + 3
                if key == "data" and (description := _declared_media(fields, item)):
                    item = self._media(description)
                elif kind is str:
                    item = self._text(item)
                else:
                    item = self.plain(item)
                    if self.shape is not None:
                        add_run(runs, len(result), self.shape)
            result[key] = item
        self.shape = (
            [label, runs, key_runs] if key_runs else [label, runs] if runs else [label] if label else None
        )
        return result

    def _key(self, key: Any, taken: Collection[str], key_runs: list[list[Any]]) -> str:
        room = self.room
        text = self.plain(key)
        self.room = room
        if not isinstance(text, str):
            text, self.shape = msgspec.json.encode(text).decode(), ["json", self.shape]
        if text in taken:  # 1 and "1"
            text, self.shape = f"{text} ({len(taken)})", [LOST]
        if self.shape is not None:
            add_run(key_runs, len(taken), self.shape)
        return str(text)

    def _labelled(self, label: str, data: Any) -> Any:
        plain = self.plain(data)
        self.shape = [label] if self.shape is None else [label, [[0, 0, self.shape]]]
        return plain

    def _described(self, description: str) -> str:
        self.room -= len(description)
        self.shape = [LOST]
        return description

    def _dropped(self, description: str) -> str:
        self.whole = False
        return self._described(description)

    def _media(self, description: str) -> str:
        self.whole = False
        self.room -= len(description)
        return description

    def _opaque(self, value: Any) -> str:
        # The address keeps two such objects apart, so that calls on them do not look like a loop.
        return self._described(object.__repr__(value).replace(" object at ", " at "))

    def _huge_integer(self, value: int) -> Any:
        if value.bit_length() > 4 * max(self.room, _OVERDRAFT):
            return self._dropped(f"<integer of {value.bit_length()} bits>")
        # Decimal conversion is quadratic, and Python refuses it for long numbers.
        return self._labelled("int", str(value) if value.bit_length() < 2000 else hex(value))

    # One method for each of `families.Family`.

    def _read_scalar(self, value: Any, known: Class) -> Any:
        if isinstance(value, str):
            return self.plain(str.__str__(value))
        return self.plain(int.__int__(value) if isinstance(value, int) else float.__float__(value))

    def _read_bytes(self, value: Any, known: Class) -> Any:
        data = memoryview(value)
        if media_type := media.media_type_of(data[:16].tobytes()):
            return self._dropped(media.describe(data.tobytes(), media_type))
        if len(data) > self.room + _OVERDRAFT:
            return self._dropped(media.describe(data.tobytes(), "application/octet-stream"))
        # As text rather than base64, so that masking can see a secret inside.
        label = "bytearray" if isinstance(value, bytearray) else "bytes"
        try:
            return self._labelled(f"{label} utf-8", str(data, "utf-8"))
        except UnicodeDecodeError:
            return self._labelled(f"{label} latin-1", str(data, "latin-1"))

    def _read_enum(self, value: Any, known: Class) -> Any:
        return self._labelled(known.label, value._value_)

    def _read_namedtuple(self, value: Any, known: Class) -> Any:
        return self._dict(dict(zip(type(value)._fields, tuple.__iter__(value), strict=True)), known.label)

    def _read_mapping(self, value: Any, known: Class) -> Any:
        if type(value) is types.MappingProxyType:
            return self._dict(dict(value))
        base = collections.OrderedDict if isinstance(value, collections.OrderedDict) else dict
        factory = value.default_factory if type(value) is collections.defaultdict else None
        detail = f"{DETAIL}{factory.__name__}" if factory and factory in FACTORIES.values() else ""
        return self._dict(dict(base.items(value)), known.label + detail)

    def _read_sequence(self, value: Any, known: Class) -> Any:
        base: Any = next(base for base in _SEQUENCES if isinstance(value, base))
        detail = f"{DETAIL}{value.maxlen}" if type(value) is collections.deque and value.maxlen else ""
        return self._list(base.__iter__(value), base.__len__(value), known.label + detail)

    def _read_set(self, value: Any, known: Class) -> Any:
        base: Any = set if isinstance(value, set) else frozenset
        if base.__len__(value) > self.room:
            return self._read_sequence(value, known)
        # A set's own order changes from one process to the next.
        items = sorted(base.__iter__(value), key=lambda item: str(Walker(_SHORT).plain(item)))
        return self._list(items, len(items), known.label)

    def _read_moment(self, value: Any, known: Class) -> Any:
        bases = (datetime.datetime, datetime.date, datetime.time)
        base: Any = next(base for base in bases if isinstance(value, base))
        zone = value.tzinfo if base is datetime.datetime else None
        detail = f"{DETAIL}{zone.key}" if zone and type(zone).__module__ == "zoneinfo" and zone.key else ""
        return self._labelled(classify(base).label + detail, base.isoformat(value))

    def _read_timedelta(self, value: Any, known: Class) -> Any:
        return self._labelled(classify(datetime.timedelta).label, datetime.timedelta.total_seconds(value))

    def _read_textual(self, value: Any, known: Class) -> Any:
        return self._labelled(known.label, str(value))

    def _read_pydantic(self, value: Any, known: Class) -> Any:
        given = value.__pydantic_fields_set__
        fields = {
            name: item
            for name, item in value.__dict__.items()
            if name in given or (item is not None and name[0] != "_")
        }
        if value.__pydantic_extra__:
            fields.update(value.__pydantic_extra__)
        return self._dict(fields, known.label)

    def _read_record(self, value: Any, known: Class) -> Any:
        return self._dict(fields_of(value, known), known.label)

    def _read_exception(self, value: Any, known: Class) -> Any:
        if known.label == VALIDATION_ERROR:  # it keeps its fields out of reach
            return self._dict({"title": value.title, "errors": value.errors(include_url=False)}, known.label)
        fields = fields_of(value, known)
        # Setting an unused slot, such as an OSError's file name, to None would change the message.
        used = {name: item for name, item in fields.items() if item is not None or name not in known.slots}
        return self._dict({"args": list(value.args), **used}, known.label)

    def _read_response(self, value: Any, known: Class) -> Any:
        fields = vars(value)
        headers = {name: fields["headers"].get(name) for name in ("content-type", "retry-after")}
        read = {
            "status_code": fields["status_code"],
            "headers": {name: text for name, text in headers.items() if text},
            "content": fields.get("_content") or b"",  # `.content` would read an open stream
        }
        return self._dict(read, known.label)

    def _read_raw_response(self, value: Any, known: Class) -> Any:
        return self._dict(fields_of_raw_response(value), known.label)

    def _read_array(self, value: Any, known: Class) -> Any:
        if value.dtype.kind in "biufU" and value.size * 20 <= max(self.room, _OVERDRAFT):
            return self._labelled(f"ndarray {value.dtype.str}", value.tolist())
        sample = value.flat[:: max(value.size // 1024, 1)].tobytes()
        return self._dropped(f"<ndarray {value.dtype} {value.shape}, sample {zlib.crc32(sample):08x}>")

    def _read_numpy_scalar(self, value: Any, known: Class) -> Any:
        if value.dtype.kind in "biuf" and value.dtype.itemsize <= 8:
            return self._labelled(f"ndarray {value.dtype.str}", value.item())
        return self.plain(value.item())

    def _read_code(self, value: Any, known: Class) -> Any:
        name = value.__name__ if isinstance(value, types.ModuleType) else value.__qualname__
        return self._described(f"<{type(value).__name__} {name}>")

    def _read_context(self, value: Any, known: Class) -> Any:
        return self._described(f"<{type(value).__name__}>")

    def _read_object(self, value: Any, known: Class) -> Any:
        fields = fields_of(value, known)
        # Private state marks a live thing, such as a client, whose fields are noise and keep changing.
        is_data = fields and not any(name.startswith("_") for name in fields)
        if not is_data or self._object_depth >= _MAX_OBJECT_DEPTH:
            return self._opaque(value)
        self._object_depth += 1
        try:
            return self._dict(fields, known.label)
        finally:
            self._object_depth -= 1


def fields_of(value: Any, known: Class) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, slot in known.slots.items():
        with suppress(AttributeError):
            fields[name] = slot.__get__(value)
    with suppress(AttributeError):
        fields.update(object.__getattribute__(value, "__dict__"))
    fields.pop("__orig_class__", None)
    return fields


def _declared_media(fields: dict[Any, Any], data: Any) -> str | None:
    """Providers put raw media under `data`, beside a key that gives its type."""
    declared = next((fields[key] for key in _MEDIA_TYPE_KEYS if key in fields), None)
    if declared is None and fields.get("format") in ("wav", "mp3", "pcm16"):
        declared = f"audio/{fields['format']}"
    if type(declared) is not str or declared.startswith("text/"):
        return None
    if type(data) is bytes:
        return media.describe(data, declared)
    return media.describe_base64(data, declared) if type(data) is str else None


def to_plain(value: Any, max_bytes: int = DEFAULT_MAX_BYTES) -> Any:
    return Walker(max_bytes).plain(value)
