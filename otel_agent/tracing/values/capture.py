"""A value as it goes on a span: encoded, then masked, then cut."""

import functools
import json
import zlib
from typing import Any

import msgspec

from otel_agent.privacy.marks import Masked
from otel_agent.privacy.masker import Masker
from otel_agent.spans.cutting import cut_json, cut_text
from otel_agent.spans.unicode import valid_text
from otel_agent.tracing.values.histories import SMALLEST_BYTES, Histories

_encode = msgspec.json.Encoder().encode
_histories = functools.lru_cache(maxsize=1)(Histories)


def encode(plain: Any) -> str:
    try:
        return _encode(plain).decode()
    except UnicodeEncodeError:
        return valid_text(json.dumps(plain, ensure_ascii=False, separators=(",", ":")))


def capture(plain: Any, masker: Masker, max_bytes: int, rough_size: int) -> tuple[str, int | None]:
    """The JSON to record, and its length before cutting if it had to be cut. `rough_size` is for speed."""
    try:
        masked = _histories(masker).masked_json(plain) if rough_size >= SMALLEST_BYTES else None
        masked = masked or masker.json(_encode(plain))
    except UnicodeEncodeError:
        masked = masker.json(encode(plain))
    if len(masked) * 4 > max_bytes and (cut := cut_json(masked, max_bytes)) is not masked:
        return cut, len(masked)
    return masked, None


@functools.lru_cache(maxsize=16)
def mask_check(masker: Masker) -> str:
    """Equal for maskers that share a key, whose fingerprints can therefore be compared."""
    return f"{zlib.crc32(masker.json(encode({'password': 'a fixed probe'})).encode()):08x}"


def capture_text(text: str, masker: Masker, max_bytes: int) -> Masked:
    return Masked(cut_text(masker.text(valid_text(text[: 4 * max_bytes])), max_bytes))
