"""Masking of texts, JSON values and spans."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from otel_agent.privacy.fingerprints import Fingerprints
from otel_agent.privacy.marks import Masked, has_mask
from otel_agent.privacy.settings import Masking
from otel_agent.spans.record import Span

_FIELD = re.compile(r"(?i)(password|secret|api_?key|authorization|token)$")
_VALUE = re.compile(r"(?P<api_key>\bsk-[\w-]{20,})|(?P<email>[\w.+-]{1,64}@[\w-]+\.[a-z.]*[a-z])", re.ASCII)


class Masker:
    def __init__(self, home: Path, masking: Masking, capture_content: bool) -> None:
        self.capture_content = capture_content
        self._mark = Fingerprints(home).mark

    def text(self, text: str) -> str:
        return _VALUE.sub(lambda found: self._mark(str(found.lastgroup), found[0].encode()), text)

    def json(self, encoded: str) -> str:
        return msgspec.json.encode(self._value(msgspec.json.decode(encoded))).decode()

    def span(self, span: Span) -> Span:
        return msgspec.structs.replace(
            span,
            name=self.text(span.name),
            status_message=self.text(span.status_message),
            attributes=self._value(span.attributes),
            events=[msgspec.structs.replace(e, attributes=self._value(e.attributes)) for e in span.events],
        )

    def _value(self, value: Any, key: str = "") -> Any:
        if isinstance(value, Masked):
            return str(value)
        if _FIELD.search(key) and not has_mask(str(value)):
            return self._mark("secret", str(value).encode())
        if isinstance(value, dict):
            return {key: self._value(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self._value(item) for item in value]
        return self.text(value) if isinstance(value, str) else value


@lru_cache(maxsize=16)
def masker_for(home: Path, masking: Masking | None = None, capture_content: bool = True) -> Masker:
    return Masker(home, masking or Masking(), capture_content)
