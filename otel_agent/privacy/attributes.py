"""Masks a span's attributes. Most hold nothing to mask, so that is what is proved first, and quickly."""

import re
from typing import Any

import msgspec

from otel_agent.privacy import content
from otel_agent.privacy.expressions import to_bytes
from otel_agent.privacy.fields import LONGEST_NAME, is_sensitive
from otel_agent.privacy.marks import MARK, Masked
from otel_agent.privacy.patterns import is_labelled_harmless
from otel_agent.privacy.texts import Texts
from otel_agent.spans.dialects.vocabulary import FACTS
from otel_agent.spans.record import Attributes

_MOST_REMEMBERED = 8192
_LONGEST_REMEMBERED = 64
_SMALLEST_TELLING_NUMBER = 10**10  # no built-in rule matches a bare number with fewer digits

_CORRELATION_KEYS = frozenset((*FACTS["session"], *FACTS["response_id"], *FACTS["tool_call_id"]))
_OPAQUE_ID = re.compile(r"[0-9a-fA-F-]+")

_encode = msgspec.json.Encoder(enc_hook=str).encode


class AttributeMasker:
    def __init__(self, texts: Texts) -> None:
        self._texts = texts
        self._ordinary_keys: set[str] = set()
        self._clean_texts: set[str] = set()

    def mask(self, attributes: Attributes, name: str = "") -> tuple[Attributes, str]:
        """Both masked; the attributes are the same object if nothing changed."""
        ordinary, clean, texts = self._ordinary_keys, self._clean_texts, self._texts
        if texts.reads_everything or not (ordinary.issuperset(attributes) or self._learn(attributes)):
            return self._one_by_one(attributes), texts.text(name)
        plain = attributes
        unseen = [] if name in clean else [name]
        for key, value in attributes.items():
            kind = type(value)
            if kind is str:
                if len(value) > _LONGEST_REMEMBERED or value not in clean:
                    unseen.append(value)
            elif kind is Masked:
                if plain is attributes:
                    plain = attributes.copy()
                plain[key] = str(value)
            elif kind is int:
                if value >= _SMALLEST_TELLING_NUMBER:
                    unseen.append(str(value))
            elif kind is not float and kind is not bool and (encoded := _encode(value).decode()) not in clean:
                unseen.append(encoded)
        if unseen:
            if texts.scanner.suspects("\0".join(unseen).encode("utf-8", "surrogatepass")):
                return self._one_by_one(attributes), texts.text(name)
            if len(clean) > _MOST_REMEMBERED:
                clean.clear()
            for text in unseen:
                if len(text) <= _LONGEST_REMEMBERED:
                    clean.add(text)
        return plain, name

    def _learn(self, attributes: Attributes) -> bool:
        """Whether all keys are ordinary: they name no masked field, and hold nothing to mask themselves."""
        if len(self._ordinary_keys) > _MOST_REMEMBERED:
            self._ordinary_keys.clear()
        all_ordinary = True
        for key in attributes.keys() - self._ordinary_keys:
            if len(key) > LONGEST_NAME or self._rule_for(key) or self._texts.text(key, hooked=False) != key:
                all_ordinary = False
            else:
                self._ordinary_keys.add(key)
        return all_ordinary

    def _rule_for(self, key: str) -> str | None:
        return self._texts.fields.rule_for_path(key[-LONGEST_NAME:])

    def _one_by_one(self, attributes: Attributes) -> Attributes:
        if self._texts.reads_everything:
            self._learn(attributes)
        masked = {}
        for key, value in attributes.items():
            if key in self._ordinary_keys:
                masked[key] = self._value(key, value)
            elif (rule := self._rule_for(key)) and not content.is_usage(key, value):
                masked[self._texts.text(key, hooked=False)] = self._field(rule, key, value)
            else:
                masked[self._texts.text(key, hooked=False)] = self._value(key, value)
        return masked

    def _field(self, rule: str, key: str, value: Any) -> Any:
        if isinstance(value, list) and not any(isinstance(item, list) for item in value):
            return [self._field(rule, key, item) for item in value]  # HTTP headers are lists
        if isinstance(value, str) and MARK.fullmatch(value):
            return str(value)
        data = to_bytes(value) if isinstance(value, str) else _encode(value)
        return (is_sensitive(rule, key, data) and self._texts.mark(rule, data)) or self._value(key, value)

    def _value(self, key: str, value: Any) -> Any:
        texts = self._texts
        if type(value) is Masked:
            return str(value)
        if isinstance(value, str):
            if (
                not texts.reads_everything
                and len(value) <= _LONGEST_REMEMBERED
                and value in self._clean_texts
            ):
                return value
            masked = texts.text(value, hooked=not content.is_label(key))
            return value if masked == value or _must_stay(key, value) else masked
        if value is None or isinstance(value, bool | float) or _must_stay(key, value):
            return value
        data = _encode(value)
        suspects = texts.scanner.suspects(data)
        if suspects or texts.reads_everything:
            data = texts.json(data, suspects, hooked=not content.is_label(key))
        return msgspec.json.decode(data)


def _must_stay(key: str, value: Any) -> bool:
    """Counts must add up, and ids must join up, whatever their digits happen to look like."""
    if content.is_usage(key, value):
        return True
    if not isinstance(value, str | int) or not _OPAQUE_ID.fullmatch(str(value)):
        return False
    label = to_bytes(key)
    return key in _CORRELATION_KEYS or is_labelled_harmless(label, len(label))
