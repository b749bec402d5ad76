"""Masks a growing history once. Each model call is given all that the one before was, and a little more."""

import os
from bisect import bisect
from itertools import accumulate
from typing import Any

import msgspec

from otel_agent.privacy.masker import Masker

SMALLEST_BYTES = 2048
_MOST_REMEMBERED = 64
_MOST_REMEMBERED_BYTES = 8 << 20
_DEEPEST = 3

# Holds a history's place while what surrounds it is masked. Like a history, it is too long to be
# passed over as harmless, so a field that would hide the one hides the other. Inside a secret field's
# schema only samples are hidden, so it holds one.
_STAND_IN = '[{"default":{"' + "".join("gijkmnqz"[byte % 8] for byte in os.urandom(200)) + '":null}}]'
_RAW_STAND_IN = msgspec.Raw(_STAND_IN)

_encode = msgspec.json.Encoder().encode


class Histories:
    """Gives what `masker.json` would, since no rule reads across the end of an object in a list."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        # As given and as masked, newest first. The list is replaced and never changed, so it needs no lock.
        self._recent: list[tuple[bytes, str]] = []

    def masked_json(self, plain: Any) -> str | None:
        """None if `plain` is better masked whole. Raises UnicodeEncodeError for half an emoji."""
        histories: list[bytes] = []
        outline = _without_histories(plain, histories, _DEEPEST)
        if not histories:
            return None
        first, *others = self._masker.json(_encode(outline)).split(_STAND_IN)
        if len(others) != len(histories):
            return None
        pieces = [first]
        for history, after in zip(histories, others, strict=True):
            pieces += (self._masked(history), after)
        return "".join(pieces)

    def _masked(self, history: bytes) -> str:
        recent = self._recent
        for known in recent:
            given, masked = known
            if history == given:
                return masked
            if history[len(given) - 1 : len(given)] == b"," and history.startswith(memoryview(given)[:-1]):
                added = self._masker.json(b"[" + history[len(given) :])
                masked = f"{masked[:-1]},{added[1:]}" if added.startswith("[") else added
                recent = [other for other in recent if other is not known]
                break
        else:
            masked = self._masker.json(history)
        if masked.startswith("["):  # not withheld
            recent = [(history, masked), *recent[: _MOST_REMEMBERED - 1]]
            totals = list(accumulate([len(given) for given, _ in recent]))
            self._recent = recent[: bisect(totals, _MOST_REMEMBERED_BYTES)]
        return masked


def _without_histories(plain: Any, histories: list[bytes], depth: int) -> Any:
    """A copy in which each long list that ends in an object has moved, encoded, to `histories`."""
    if type(plain) is dict and depth:
        return {key: _without_histories(value, histories, depth - 1) for key, value in plain.items()}
    if type(plain) is list and plain and type(plain[-1]) is dict:
        encoded = _encode(plain)
        if len(encoded) >= SMALLEST_BYTES:
            histories.append(encoded)
            return _RAW_STAND_IN
    return plain
