"""Inline images, audio and documents are recorded as their type, size and hash."""

import base64
import re
from collections.abc import Iterable
from hashlib import sha256

_SIGNATURES = {
    b"\x89PNG\r\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
    b"%PDF-1": "application/pdf",
    b"%PDF-2": "application/pdf",
    b"ID3\x03\x00\x00": "audio/mpeg",
    b"ID3\x04\x00\x00": "audio/mpeg",
    b"OggS\x00\x02": "audio/ogg",
    b"fLaC\x00\x00": "audio/flac",
}
_CONTAINERS = {b"WEBP": "image/webp", b"WAVE": "audio/wav", b"AVI ": "video/avi"}

# The first four characters of each kind of file in base64.
_STARTS = frozenset(base64.b64encode(start[:3]).decode() for start in (*_SIGNATURES, b"RIFF", bytes(3)))

_DATA_URL = re.compile(r"data:([\w.+-]{1,40}/[\w.+-]{1,80})(?:;[\w=.-]{1,40}){0,4};base64,([\w+/=-]+)", re.A)


def may_hold_media(texts: Iterable[str]) -> bool:
    for text in texts:  # noqa: SIM110  (`any` takes twice as long)
        # Single characters are far quicker to look for than several in a row.
        if text[:4] in _STARTS or (";" in text and "4" in text and ";base64," in text):
            return True
    return False


def media_type_of(data: bytes) -> str | None:
    if data.startswith(b"RIFF"):
        return _CONTAINERS.get(data[8:12])
    if data[4:8] == b"ftyp":
        return "video/mp4"
    return _SIGNATURES.get(data[:6]) or _SIGNATURES.get(data[:3])


def describe(data: bytes, media_type: str) -> str:
    return f"[media {media_type}, {len(data)} bytes, sha256 {sha256(data).hexdigest()[:16]}]"


def describe_base64(text: str, media_type: str | None = None) -> str | None:
    """None unless `text` is base64, and of a known kind of media or of the one given."""
    try:
        data = base64.b64decode(text, altchars=b"-_", validate=True)
    except ValueError:
        return None
    media_type = media_type or media_type_of(data)
    return describe(data, media_type) if media_type else None


def without_data_urls(text: str) -> str:
    return _DATA_URL.sub(lambda url: describe_base64(url[2], url[1]) or url[0], text)
