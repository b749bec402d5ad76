"""Cutting a value down to a size, visibly. Equal values stay equal, and different ones different."""

from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest

_MARK_BYTES = 64  # room for a mark, with its quotes and separators
_SMALLEST_SHARE = 256  # with less than this an item shows nothing useful, so later items are dropped


def cut_text(text: str, max_bytes: int) -> str:
    """`text` if its UTF-8 fits, or else its start and a mark."""
    encoded = text.encode()
    if len(encoded) <= max_bytes:
        return text
    kept = encoded[: max(max_bytes - _MARK_BYTES, 0)].decode(errors="ignore")
    return kept + _mark(len(text) - len(kept), "characters", encoded)


def cut_json(encoded: str, max_bytes: int) -> str:
    """Valid JSON that fits, with the same outline: the largest parts give way first.

    Text that is not JSON, or is nested too deeply to read, is cut as text.
    """
    data = encoded.encode()
    if len(data) <= max_bytes:
        return encoded
    try:
        return msgspec.json.encode(_shrink(msgspec.json.decode(data), max_bytes)).decode()
    except (msgspec.DecodeError, RecursionError):
        return cut_text(encoded, max_bytes)


def _mark(count: int, unit: str, whole: bytes) -> str:
    return f"…[cut: {count} more {unit}, {xxh3_64_hexdigest(whole)[:12]}]"


def _size(value: Any) -> int:
    return len(msgspec.json.encode(value))


def _shrink(value: Any, room: int) -> Any:
    if isinstance(value, str):
        return _shrink_text(value, room)
    if not isinstance(value, list | dict):
        return value
    keys = list(value) if isinstance(value, dict) else []
    items = list(value.values()) if isinstance(value, dict) else value

    sizes: list[int] = []
    room -= _MARK_BYTES + 8
    least_needed = 0
    for index, item in enumerate(items):
        size = _size(item)
        overhead = _size(keys[index]) + 2 if keys else 1
        least = min(size, _SMALLEST_SHARE) if sizes else min(size, _MARK_BYTES + 8)
        if least_needed + least > room - overhead:
            break
        room -= overhead
        least_needed += least
        sizes.append(size)

    share = _fair_share(sizes, room)
    kept = [item if size <= share else _shrink(item, share) for item, size in zip(items, sizes, strict=False)]
    dropped = len(items) - len(kept)
    marks = [_mark(dropped, "items", msgspec.json.encode(value))] if dropped else []
    if isinstance(value, list):
        return kept + marks
    return dict(zip(keys, kept, strict=False)) | dict.fromkeys(marks)


def _fair_share(sizes: list[int], room: int) -> int:
    """The largest size that every item can be held to, so that together they fit."""
    for settled, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - settled)
        if size > share:
            return share
        room -= size
    return max(sizes, default=0)


def _shrink_text(text: str, room: int) -> str:
    # Escapes make text longer as JSON, by up to six times, so aim lower until it fits.
    aim = room - 2
    while True:
        kept = cut_text(text, aim)
        size = _size(kept)
        if size <= room or aim <= 0:
            return kept
        aim = min(aim, len(kept.encode())) * room // size - 1
